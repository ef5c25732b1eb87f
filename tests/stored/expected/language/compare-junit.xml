<?xml version='1.0' encoding='us-ascii'?>
<testsuites tests="20" failures="8" errors="0" skipped="4" name="tflite-harness">
  <testsuite tests="12" failures="8" errors="0" skipped="4" name="gates">
    <testcase classname="--fail-if-slower 5%" name="chat.litertlm xnnpack x1">
      <skipped message="cannot tell: it takes 0.701 to 1.43 times as long. Measure the old model again beside the new one, with run --against">cannot tell: it takes 0.701 to 1.43 times as long. Measure the old model again beside the new one, with run --against</skipped>
    </testcase>
    <testcase classname="--fail-if-slower 5%" name="chat.litertlm xnnpack x2">
      <skipped message="cannot tell: it takes 0.547 to 1.83 times as long. Measure the old model again beside the new one, with run --against">cannot tell: it takes 0.547 to 1.83 times as long. Measure the old model again beside the new one, with run --against</skipped>
    </testcase>
    <testcase classname="--fail-if-slower 5%" name="wide.litertlm xnnpack x1">
      <skipped message="cannot tell: it takes 0.781 to 1.28 times as long. Measure the old model again beside the new one, with run --against">cannot tell: it takes 0.781 to 1.28 times as long. Measure the old model again beside the new one, with run --against</skipped>
    </testcase>
    <testcase classname="--fail-if-slower 5%" name="wide.litertlm xnnpack x2">
      <skipped message="cannot tell: it takes 0.568 to 1.76 times as long. Measure the old model again beside the new one, with run --against">cannot tell: it takes 0.568 to 1.76 times as long. Measure the old model again beside the new one, with run --against</skipped>
    </testcase>
    <testcase classname="--min-agreement 90%" name="chat.litertlm xnnpack x1">
      <failure message="their answers were not compared, because language models are judged by their perplexity, with --max-perplexity-rise">their answers were not compared, because language models are judged by their perplexity, with --max-perplexity-rise</failure>
    </testcase>
    <testcase classname="--min-agreement 90%" name="chat.litertlm xnnpack x2">
      <failure message="their answers were not compared, because language models are judged by their perplexity, with --max-perplexity-rise">their answers were not compared, because language models are judged by their perplexity, with --max-perplexity-rise</failure>
    </testcase>
    <testcase classname="--min-agreement 90%" name="wide.litertlm xnnpack x1">
      <failure message="their answers were not compared, because language models are judged by their perplexity, with --max-perplexity-rise">their answers were not compared, because language models are judged by their perplexity, with --max-perplexity-rise</failure>
    </testcase>
    <testcase classname="--min-agreement 90%" name="wide.litertlm xnnpack x2">
      <failure message="their answers were not compared, because language models are judged by their perplexity, with --max-perplexity-rise">their answers were not compared, because language models are judged by their perplexity, with --max-perplexity-rise</failure>
    </testcase>
    <testcase classname="--max-accuracy-drop 2%" name="chat.litertlm xnnpack x1">
      <failure message="accuracy was not measured (--labels)">accuracy was not measured (--labels)</failure>
    </testcase>
    <testcase classname="--max-accuracy-drop 2%" name="chat.litertlm xnnpack x2">
      <failure message="accuracy was not measured (--labels)">accuracy was not measured (--labels)</failure>
    </testcase>
    <testcase classname="--max-accuracy-drop 2%" name="wide.litertlm xnnpack x1">
      <failure message="accuracy was not measured (--labels)">accuracy was not measured (--labels)</failure>
    </testcase>
    <testcase classname="--max-accuracy-drop 2%" name="wide.litertlm xnnpack x2">
      <failure message="accuracy was not measured (--labels)">accuracy was not measured (--labels)</failure>
    </testcase>
  </testsuite>
  <testsuite tests="8" failures="0" errors="0" skipped="0" name="cells">
    <testcase classname="old" name="chat.litertlm xnnpack x1" />
    <testcase classname="old" name="chat.litertlm xnnpack x2" />
    <testcase classname="old" name="wide.litertlm xnnpack x1" />
    <testcase classname="old" name="wide.litertlm xnnpack x2" />
    <testcase classname="new" name="chat.litertlm xnnpack x1" />
    <testcase classname="new" name="chat.litertlm xnnpack x2" />
    <testcase classname="new" name="wide.litertlm xnnpack x1" />
    <testcase classname="new" name="wide.litertlm xnnpack x2" />
  </testsuite>
</testsuites>
