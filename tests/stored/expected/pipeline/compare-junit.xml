<?xml version='1.0' encoding='us-ascii'?>
<testsuites tests="40" failures="16" errors="0" skipped="8" name="tflite-harness">
  <testsuite tests="24" failures="16" errors="0" skipped="8" name="gates">
    <testcase classname="--fail-if-slower 5%" name="cnn serving_default builtin x1">
      <skipped message="cannot tell: the change is between -13.7% and +15.8%. Measure the old model again beside the new one, with run --against">cannot tell: the change is between -13.7% and +15.8%. Measure the old model again beside the new one, with run --against</skipped>
    </testcase>
    <testcase classname="--fail-if-slower 5%" name="cnn serving_default xnnpack x1">
      <skipped message="cannot tell: the change is between -26.7% and +36.5%. Measure the old model again beside the new one, with run --against">cannot tell: the change is between -26.7% and +36.5%. Measure the old model again beside the new one, with run --against</skipped>
    </testcase>
    <testcase classname="--fail-if-slower 5%" name="first serving_default builtin x1">
      <skipped message="cannot tell: the change is between -26.4% and +35.9%. Measure the old model again beside the new one, with run --against">cannot tell: the change is between -26.4% and +35.9%. Measure the old model again beside the new one, with run --against</skipped>
    </testcase>
    <testcase classname="--fail-if-slower 5%" name="first serving_default xnnpack x1">
      <skipped message="cannot tell: the change is between -27.7% and +38.3%. Measure the old model again beside the new one, with run --against">cannot tell: the change is between -27.7% and +38.3%. Measure the old model again beside the new one, with run --against</skipped>
    </testcase>
    <testcase classname="--fail-if-slower 5%" name="second serving_default builtin x1">
      <skipped message="cannot tell: the change is between -41.7% and +71.5%. Measure the old model again beside the new one, with run --against">cannot tell: the change is between -41.7% and +71.5%. Measure the old model again beside the new one, with run --against</skipped>
    </testcase>
    <testcase classname="--fail-if-slower 5%" name="second serving_default xnnpack x1">
      <skipped message="cannot tell: the change is between -57.3% and +134.4%. Measure the old model again beside the new one, with run --against">cannot tell: the change is between -57.3% and +134.4%. Measure the old model again beside the new one, with run --against</skipped>
    </testcase>
    <testcase classname="--fail-if-slower 5%" name="feature builtin x1">
      <skipped message="cannot tell: the change is between -49.9% and +99.6%. Measure the old model again beside the new one, with run --against">cannot tell: the change is between -49.9% and +99.6%. Measure the old model again beside the new one, with run --against</skipped>
    </testcase>
    <testcase classname="--fail-if-slower 5%" name="feature xnnpack x1">
      <skipped message="cannot tell: the change is between -13.8% and +16.0%. Measure the old model again beside the new one, with run --against">cannot tell: the change is between -13.8% and +16.0%. Measure the old model again beside the new one, with run --against</skipped>
    </testcase>
    <testcase classname="--min-agreement 90%" name="cnn serving_default builtin x1">
      <failure message="their answers were not compared, because they have not both stored answers to a folder of --input">their answers were not compared, because they have not both stored answers to a folder of --input</failure>
    </testcase>
    <testcase classname="--min-agreement 90%" name="cnn serving_default xnnpack x1">
      <failure message="their answers were not compared, because they have not both stored answers to a folder of --input">their answers were not compared, because they have not both stored answers to a folder of --input</failure>
    </testcase>
    <testcase classname="--min-agreement 90%" name="first serving_default builtin x1">
      <failure message="their answers were not compared, because they have not both stored answers to a folder of --input">their answers were not compared, because they have not both stored answers to a folder of --input</failure>
    </testcase>
    <testcase classname="--min-agreement 90%" name="first serving_default xnnpack x1">
      <failure message="their answers were not compared, because they have not both stored answers to a folder of --input">their answers were not compared, because they have not both stored answers to a folder of --input</failure>
    </testcase>
    <testcase classname="--min-agreement 90%" name="second serving_default builtin x1">
      <failure message="their answers were not compared, because they have not both stored answers to a folder of --input">their answers were not compared, because they have not both stored answers to a folder of --input</failure>
    </testcase>
    <testcase classname="--min-agreement 90%" name="second serving_default xnnpack x1">
      <failure message="their answers were not compared, because they have not both stored answers to a folder of --input">their answers were not compared, because they have not both stored answers to a folder of --input</failure>
    </testcase>
    <testcase classname="--min-agreement 90%" name="feature builtin x1">
      <failure message="their answers were not compared, because that is done for .tflite models, and not for pipelines">their answers were not compared, because that is done for .tflite models, and not for pipelines</failure>
    </testcase>
    <testcase classname="--min-agreement 90%" name="feature xnnpack x1">
      <failure message="their answers were not compared, because that is done for .tflite models, and not for pipelines">their answers were not compared, because that is done for .tflite models, and not for pipelines</failure>
    </testcase>
    <testcase classname="--max-accuracy-drop 2%" name="cnn serving_default builtin x1">
      <failure message="accuracy was not measured (--labels)">accuracy was not measured (--labels)</failure>
    </testcase>
    <testcase classname="--max-accuracy-drop 2%" name="cnn serving_default xnnpack x1">
      <failure message="accuracy was not measured (--labels)">accuracy was not measured (--labels)</failure>
    </testcase>
    <testcase classname="--max-accuracy-drop 2%" name="first serving_default builtin x1">
      <failure message="accuracy was not measured (--labels)">accuracy was not measured (--labels)</failure>
    </testcase>
    <testcase classname="--max-accuracy-drop 2%" name="first serving_default xnnpack x1">
      <failure message="accuracy was not measured (--labels)">accuracy was not measured (--labels)</failure>
    </testcase>
    <testcase classname="--max-accuracy-drop 2%" name="second serving_default builtin x1">
      <failure message="accuracy was not measured (--labels)">accuracy was not measured (--labels)</failure>
    </testcase>
    <testcase classname="--max-accuracy-drop 2%" name="second serving_default xnnpack x1">
      <failure message="accuracy was not measured (--labels)">accuracy was not measured (--labels)</failure>
    </testcase>
    <testcase classname="--max-accuracy-drop 2%" name="feature builtin x1">
      <failure message="accuracy was not measured (--labels)">accuracy was not measured (--labels)</failure>
    </testcase>
    <testcase classname="--max-accuracy-drop 2%" name="feature xnnpack x1">
      <failure message="accuracy was not measured (--labels)">accuracy was not measured (--labels)</failure>
    </testcase>
  </testsuite>
  <testsuite tests="16" failures="0" errors="0" skipped="0" name="cells">
    <testcase classname="old" name="cnn serving_default builtin x1" />
    <testcase classname="old" name="cnn serving_default xnnpack x1">
      <system-out>warning: Latency was still falling during the timed runs. Set a longer --warmup.</system-out>
    </testcase>
    <testcase classname="old" name="first serving_default builtin x1" />
    <testcase classname="old" name="first serving_default xnnpack x1" />
    <testcase classname="old" name="second serving_default builtin x1" />
    <testcase classname="old" name="second serving_default xnnpack x1" />
    <testcase classname="old" name="feature builtin x1" />
    <testcase classname="old" name="feature xnnpack x1">
      <system-out>warning: Latency was still falling during the timed runs. Set a longer --warmup.</system-out>
    </testcase>
    <testcase classname="new" name="cnn serving_default builtin x1" />
    <testcase classname="new" name="cnn serving_default xnnpack x1">
      <system-out>warning: Latency was still falling during the timed runs. Set a longer --warmup.</system-out>
    </testcase>
    <testcase classname="new" name="first serving_default builtin x1" />
    <testcase classname="new" name="first serving_default xnnpack x1" />
    <testcase classname="new" name="second serving_default builtin x1" />
    <testcase classname="new" name="second serving_default xnnpack x1" />
    <testcase classname="new" name="feature builtin x1" />
    <testcase classname="new" name="feature xnnpack x1">
      <system-out>warning: Latency was still falling during the timed runs. Set a longer --warmup.</system-out>
    </testcase>
  </testsuite>
</testsuites>
