<?xml version='1.0' encoding='us-ascii'?>
<testsuites tests="30" failures="0" errors="0" skipped="6" name="tflite-harness">
  <testsuite tests="18" failures="0" errors="0" skipped="6" name="gates">
    <testcase classname="--fail-if-slower 5%" name="old.tflite builtin x1">
      <skipped message="cannot tell: it takes 0.497 to 2.01 times as long. Measure the old model again beside the new one, with run --against">cannot tell: it takes 0.497 to 2.01 times as long. Measure the old model again beside the new one, with run --against</skipped>
    </testcase>
    <testcase classname="--fail-if-slower 5%" name="old.tflite xnnpack x1">
      <skipped message="cannot tell: it takes 0.544 to 1.84 times as long. Measure the old model again beside the new one, with run --against">cannot tell: it takes 0.544 to 1.84 times as long. Measure the old model again beside the new one, with run --against</skipped>
    </testcase>
    <testcase classname="--fail-if-slower 5%" name="int8.tflite builtin x1">
      <skipped message="cannot tell: it takes 0.634 to 1.58 times as long. Measure the old model again beside the new one, with run --against">cannot tell: it takes 0.634 to 1.58 times as long. Measure the old model again beside the new one, with run --against</skipped>
    </testcase>
    <testcase classname="--fail-if-slower 5%" name="int8.tflite xnnpack x1">
      <skipped message="cannot tell: it takes 0.567 to 1.76 times as long. Measure the old model again beside the new one, with run --against">cannot tell: it takes 0.567 to 1.76 times as long. Measure the old model again beside the new one, with run --against</skipped>
    </testcase>
    <testcase classname="--fail-if-slower 5%" name="swapped.tflite builtin x1">
      <skipped message="cannot tell: it takes 0.481 to 2.08 times as long. Measure the old model again beside the new one, with run --against">cannot tell: it takes 0.481 to 2.08 times as long. Measure the old model again beside the new one, with run --against</skipped>
    </testcase>
    <testcase classname="--fail-if-slower 5%" name="swapped.tflite xnnpack x1">
      <skipped message="cannot tell: it takes 0.382 to 2.62 times as long. Measure the old model again beside the new one, with run --against">cannot tell: it takes 0.382 to 2.62 times as long. Measure the old model again beside the new one, with run --against</skipped>
    </testcase>
    <testcase classname="--min-agreement 90%" name="old.tflite builtin x1">
      <system-out>top-1 is the same for 100.0% of 160 inputs</system-out>
    </testcase>
    <testcase classname="--min-agreement 90%" name="old.tflite xnnpack x1">
      <system-out>top-1 is the same for 100.0% of 160 inputs</system-out>
    </testcase>
    <testcase classname="--min-agreement 90%" name="int8.tflite builtin x1">
      <system-out>top-1 is the same for 100.0% of 160 inputs</system-out>
    </testcase>
    <testcase classname="--min-agreement 90%" name="int8.tflite xnnpack x1">
      <system-out>top-1 is the same for 100.0% of 160 inputs</system-out>
    </testcase>
    <testcase classname="--min-agreement 90%" name="swapped.tflite builtin x1">
      <system-out>top-1 is the same for 100.0% of 160 inputs</system-out>
    </testcase>
    <testcase classname="--min-agreement 90%" name="swapped.tflite xnnpack x1">
      <system-out>top-1 is the same for 100.0% of 160 inputs</system-out>
    </testcase>
    <testcase classname="--max-accuracy-drop 2%" name="old.tflite builtin x1">
      <system-out>top-1 accuracy went from 90.0% to 90.0% on 160 inputs</system-out>
    </testcase>
    <testcase classname="--max-accuracy-drop 2%" name="old.tflite xnnpack x1">
      <system-out>top-1 accuracy went from 90.0% to 90.0% on 160 inputs</system-out>
    </testcase>
    <testcase classname="--max-accuracy-drop 2%" name="int8.tflite builtin x1">
      <system-out>top-1 accuracy went from 90.0% to 90.0% on 160 inputs</system-out>
    </testcase>
    <testcase classname="--max-accuracy-drop 2%" name="int8.tflite xnnpack x1">
      <system-out>top-1 accuracy went from 90.0% to 90.0% on 160 inputs</system-out>
    </testcase>
    <testcase classname="--max-accuracy-drop 2%" name="swapped.tflite builtin x1">
      <system-out>top-1 accuracy went from 67.5% to 67.5% on 160 inputs</system-out>
    </testcase>
    <testcase classname="--max-accuracy-drop 2%" name="swapped.tflite xnnpack x1">
      <system-out>top-1 accuracy went from 67.5% to 67.5% on 160 inputs</system-out>
    </testcase>
  </testsuite>
  <testsuite tests="12" failures="0" errors="0" skipped="0" name="cells">
    <testcase classname="old" name="old.tflite builtin x1" />
    <testcase classname="old" name="old.tflite xnnpack x1" />
    <testcase classname="old" name="int8.tflite builtin x1" />
    <testcase classname="old" name="int8.tflite xnnpack x1" />
    <testcase classname="old" name="swapped.tflite builtin x1" />
    <testcase classname="old" name="swapped.tflite xnnpack x1" />
    <testcase classname="new" name="old.tflite builtin x1" />
    <testcase classname="new" name="old.tflite xnnpack x1" />
    <testcase classname="new" name="int8.tflite builtin x1" />
    <testcase classname="new" name="int8.tflite xnnpack x1" />
    <testcase classname="new" name="swapped.tflite builtin x1" />
    <testcase classname="new" name="swapped.tflite xnnpack x1" />
  </testsuite>
</testsuites>
