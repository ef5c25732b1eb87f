<?xml version='1.0' encoding='us-ascii'?>
<testsuites tests="14" failures="4" errors="0" skipped="0" name="tflite-harness">
  <testsuite tests="8" failures="4" errors="0" skipped="0" name="gates">
    <testcase classname="--min-agreement 95%" name="int8.tflite on local, builtin x1">
      <system-out>top-1 is the same for 100.0% of 160 inputs</system-out>
    </testcase>
    <testcase classname="--min-agreement 95%" name="int8.tflite on local, xnnpack x1">
      <system-out>top-1 is the same for 100.0% of 160 inputs</system-out>
    </testcase>
    <testcase classname="--min-agreement 95%" name="swapped.tflite on local, builtin x1">
      <failure message="top-1 is the same for 74.4% of 160 inputs">top-1 is the same for 74.4% of 160 inputs</failure>
    </testcase>
    <testcase classname="--min-agreement 95%" name="swapped.tflite on local, xnnpack x1">
      <failure message="top-1 is the same for 74.4% of 160 inputs">top-1 is the same for 74.4% of 160 inputs</failure>
    </testcase>
    <testcase classname="--max-accuracy-drop 2%" name="int8.tflite on local, builtin x1">
      <system-out>top-1 accuracy went from 90.0% to 90.0% on 160 inputs</system-out>
    </testcase>
    <testcase classname="--max-accuracy-drop 2%" name="int8.tflite on local, xnnpack x1">
      <system-out>top-1 accuracy went from 90.0% to 90.0% on 160 inputs</system-out>
    </testcase>
    <testcase classname="--max-accuracy-drop 2%" name="swapped.tflite on local, builtin x1">
      <failure message="top-1 accuracy went from 90.0% to 67.5% on 160 inputs">top-1 accuracy went from 90.0% to 67.5% on 160 inputs</failure>
    </testcase>
    <testcase classname="--max-accuracy-drop 2%" name="swapped.tflite on local, xnnpack x1">
      <failure message="top-1 accuracy went from 90.0% to 67.5% on 160 inputs">top-1 accuracy went from 90.0% to 67.5% on 160 inputs</failure>
    </testcase>
  </testsuite>
  <testsuite tests="6" failures="0" errors="0" skipped="0" name="cells">
    <testcase classname="old.tflite on local" name="builtin x1">
      <system-out>runs: 48
median: 3.20 us
95% interval: 2.21-5.08 us
mean: 4.50 us
min: 1.61 us
p90: 8.58 us
p99: -
per second: 222,000
top-1 accuracy: 90.0%</system-out>
    </testcase>
    <testcase classname="old.tflite on local" name="xnnpack x1">
      <system-out>runs: 48
median: 2.58 us
95% interval: 1.95-4.10 us
mean: 4.52 us
min: 1.60 us
p90: 8.60 us
p99: -
per second: 221,000
top-1 accuracy: 90.0%
against builtin (1 thread), paired: ratio 0.832 (-), unclear</system-out>
    </testcase>
    <testcase classname="int8.tflite on local" name="builtin x1">
      <system-out>runs: 48
median: 4.59 us
95% interval: 3.55-5.61 us
mean: 6.38 us
min: 2.62 us
p90: 11.8 us
p99: -
per second: 157,000
top-1 accuracy: 90.0%
against old.tflite, paired: ratio 1.27 (-), unclear
Their answers agree: top-1 is the same for 100.0% of 160 inputs.</system-out>
    </testcase>
    <testcase classname="int8.tflite on local" name="xnnpack x1">
      <system-out>runs: 48
median: 2.79 us
95% interval: 2.31-4.09 us
mean: 4.21 us
min: 2.08 us
p90: 8.40 us
p99: -
per second: 237,000
top-1 accuracy: 90.0%
against builtin (1 thread), paired: ratio 0.690 (-), unclear
against old.tflite, paired: ratio 0.951 (-), unclear
Their answers agree: top-1 is the same for 100.0% of 160 inputs.</system-out>
    </testcase>
    <testcase classname="swapped.tflite on local" name="builtin x1">
      <system-out>runs: 48
median: 3.35 us
95% interval: 2.04-6.36 us
mean: 4.51 us
min: 1.49 us
p90: 7.91 us
p99: -
per second: 222,000
top-1 accuracy: 67.5%
against old.tflite, paired: ratio 0.888 (-), unclear
Their answers differ: top-1 is the same for 74.4% of 160 inputs.</system-out>
    </testcase>
    <testcase classname="swapped.tflite on local" name="xnnpack x1">
      <system-out>runs: 48
median: 3.38 us
95% interval: 1.86-4.79 us
mean: 4.27 us
min: 1.27 us
p90: 8.25 us
p99: -
per second: 234,000
top-1 accuracy: 67.5%
against builtin (1 thread), paired: ratio 0.897 (-), unclear
against old.tflite, paired: ratio 1.025 (-), unclear
Their answers differ: top-1 is the same for 74.4% of 160 inputs.</system-out>
    </testcase>
  </testsuite>
</testsuites>
