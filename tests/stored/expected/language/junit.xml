<?xml version='1.0' encoding='us-ascii'?>
<testsuites tests="6" failures="1" errors="0" skipped="1" name="tflite-harness">
  <testsuite tests="2" failures="1" errors="0" skipped="1" name="gates">
    <testcase classname="--fail-if-slower 5%" name="wide.litertlm on local, xnnpack x1">
      <skipped message="cannot tell: it takes 1.017 to 1.49 times as long. Measure for longer (--rigorous, --budget)">cannot tell: it takes 1.017 to 1.49 times as long. Measure for longer (--rigorous, --budget)</skipped>
    </testcase>
    <testcase classname="--fail-if-slower 5%" name="wide.litertlm on local, xnnpack x2">
      <failure message="it takes 1.11 to 1.52 times as long">it takes 1.11 to 1.52 times as long</failure>
    </testcase>
  </testsuite>
  <testsuite tests="4" failures="0" errors="0" skipped="0" name="cells">
    <testcase classname="chat.litertlm on local" name="xnnpack x1">
      <system-out>runs: 18
median: 541 us
95% interval: 456-703 us
mean: 547 us
min: 420 us
p90: 633 us
p99: -
per second: 1,830
output check inconclusive: The CPU is the reference for a language model, so nothing independent was compared with it.</system-out>
    </testcase>
    <testcase classname="chat.litertlm on local" name="xnnpack x2">
      <system-out>runs: 18
median: 674 us
95% interval: 502-1,050 us
mean: 722 us
min: 390 us
p90: 978 us
p99: -
per second: 1,380
against xnnpack (1 thread), paired: ratio 1.16 (-), unclear
output check inconclusive: The CPU is the reference for a language model, so nothing independent was compared with it.</system-out>
    </testcase>
    <testcase classname="wide.litertlm on local" name="xnnpack x1">
      <system-out>runs: 18
median: 659 us
95% interval: 586-734 us
mean: 689 us
min: 561 us
p90: 783 us
p99: -
per second: 1,450
against chat.litertlm, paired: ratio 1.20 (-), unclear
Their answers were not compared, because language models are judged by their perplexity, with --max-perplexity-rise.
output check inconclusive: The CPU is the reference for a language model, so nothing independent was compared with it.</system-out>
    </testcase>
    <testcase classname="wide.litertlm on local" name="xnnpack x2">
      <system-out>runs: 18
median: 852 us
95% interval: 679-1,480 us
mean: 949 us
min: 667 us
p90: 1.25 ms
p99: -
per second: 1,050
against xnnpack (1 thread), paired: ratio 1.29 (-), unclear
against chat.litertlm, paired: ratio 1.34 (-), unclear
Their answers were not compared, because language models are judged by their perplexity, with --max-perplexity-rise.
output check inconclusive: The CPU is the reference for a language model, so nothing independent was compared with it.</system-out>
    </testcase>
  </testsuite>
</testsuites>
