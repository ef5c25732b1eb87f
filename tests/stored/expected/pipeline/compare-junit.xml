<?xml version='1.0' encoding='us-ascii'?>
<testsuites tests="40" failures="16" errors="0" skipped="8" name="tflite-harness">
  <testsuite tests="24" failures="16" errors="0" skipped="8" name="gates">
    <testcase classname="--fail-if-slower 5%" name="cnn serving_default builtin x1">
      <skipped message="cannot tell: it takes 0.863 to 1.16 times as long. Measure the old model again beside the new one, with run --against">cannot tell: it takes 0.863 to 1.16 times as long. Measure the old model again beside the new one, with run --against</skipped>
    </testcase>
    <testcase classname="--fail-if-slower 5%" name="cnn serving_default xnnpack x1">
      <skipped message="cannot tell: it takes 0.733 to 1.36 times as long. Measure the old model again beside the new one, with run --against">cannot tell: it takes 0.733 to 1.36 times as long. Measure the old model again beside the new one, with run --against</skipped>
    </testcase>
    <testcase classname="--fail-if-slower 5%" name="first serving_default builtin x1">
      <skipped message="cannot tell: it takes 0.736 to 1.36 times as long. Measure the old model again beside the new one, with run --against">cannot tell: it takes 0.736 to 1.36 times as long. Measure the old model again beside the new one, with run --against</skipped>
    </testcase>
    <testcase classname="--fail-if-slower 5%" name="first serving_default xnnpack x1">
      <skipped message="cannot tell: it takes 0.723 to 1.38 times as long. Measure the old model again beside the new one, with run --against">cannot tell: it takes 0.723 to 1.38 times as long. Measure the old model again beside the new one, with run --against</skipped>
    </testcase>
    <testcase classname="--fail-if-slower 5%" name="second serving_default builtin x1">
      <skipped message="cannot tell: it takes 0.583 to 1.71 times as long. Measure the old model again beside the new one, with run --against">cannot tell: it takes 0.583 to 1.71 times as long. Measure the old model again beside the new one, with run --against</skipped>
    </testcase>
    <testcase classname="--fail-if-slower 5%" name="second serving_default xnnpack x1">
      <skipped message="cannot tell: it takes 0.427 to 2.34 times as long. Measure the old model again beside the new one, with run --against">cannot tell: it takes 0.427 to 2.34 times as long. Measure the old model again beside the new one, with run --against</skipped>
    </testcase>
    <testcase classname="--fail-if-slower 5%" name="feature builtin x1">
      <skipped message="cannot tell: it takes 0.501 to 2.00 times as long. Measure the old model again beside the new one, with run --against">cannot tell: it takes 0.501 to 2.00 times as long. Measure the old model again beside the new one, with run --against</skipped>
    </testcase>
    <testcase classname="--fail-if-slower 5%" name="feature xnnpack x1">
      <skipped message="cannot tell: it takes 0.862 to 1.16 times as long. Measure the old model again beside the new one, with run --against">cannot tell: it takes 0.862 to 1.16 times as long. Measure the old model again beside the new one, with run --against</skipped>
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
