<?xml version='1.0' encoding='us-ascii'?>
<testsuites tests="10" failures="0" errors="0" skipped="0" name="tflite-harness">
  <testsuite tests="2" failures="0" errors="0" skipped="0" name="gates">
    <testcase classname="--limit median=33.0ms" name="feature on local, builtin x1">
      <system-out>it is 848 us</system-out>
    </testcase>
    <testcase classname="--limit median=33.0ms" name="feature on local, xnnpack x1">
      <system-out>it is 278 us</system-out>
    </testcase>
  </testsuite>
  <testsuite tests="8" failures="0" errors="0" skipped="0" name="cells">
    <testcase classname="cnn on local" name="builtin x1">
      <system-out>runs: 48
median: 731 us
95% interval: 705-763 us
mean: 734 us
min: 643 us
p90: 777 us
p99: -
per second: 1,360</system-out>
    </testcase>
    <testcase classname="cnn on local" name="xnnpack x1">
      <system-out>runs: 48
median: 253 us
95% interval: 229-296 us
mean: 261 us
min: 178 us
p90: 330 us
p99: -
per second: 3,820
against builtin (1 thread), paired: ratio 0.345 (-), unclear
warning: Latency was still falling during the timed runs. Set a longer --warmup.</system-out>
    </testcase>
    <testcase classname="first on local" name="builtin x1">
      <system-out>runs: 48
median: 2.24 us
95% interval: 2.01-2.58 us
mean: 3.66 us
min: 1.77 us
p90: 6.78 us
p99: -
per second: 273,000</system-out>
    </testcase>
    <testcase classname="first on local" name="xnnpack x1">
      <system-out>runs: 48
median: 2.37 us
95% interval: 2.06-2.88 us
mean: 3.62 us
min: 1.63 us
p90: 7.91 us
p99: -
per second: 277,000
against builtin (1 thread), paired: ratio 1.021 (-), unclear</system-out>
    </testcase>
    <testcase classname="second on local" name="builtin x1">
      <system-out>runs: 48
median: 2.42 us
95% interval: 1.57-3.22 us
mean: 3.94 us
min: 1.38 us
p90: 9.85 us
p99: -
per second: 254,000</system-out>
    </testcase>
    <testcase classname="second on local" name="xnnpack x1">
      <system-out>runs: 48
median: 2.62 us
95% interval: 1.30-3.27 us
mean: 4.10 us
min: 1.22 us
p90: 10.9 us
p99: -
per second: 244,000
against builtin (1 thread), paired: ratio 1.062 (-), unclear</system-out>
    </testcase>
    <testcase classname="feature on local" name="builtin x1">
      <system-out>runs: 48
median: 848 us
95% interval: 508-944 us
mean: 799 us
min: 470 us
p90: 952 us
p99: -
per second: 1,250
pipeline: The app's own code between the stages is not counted.</system-out>
    </testcase>
    <testcase classname="feature on local" name="xnnpack x1">
      <system-out>runs: 48
median: 278 us
95% interval: 274-291 us
mean: 291 us
min: 217 us
p90: 361 us
p99: -
per second: 3,440
against builtin (1 thread), paired: ratio 0.329 (-), unclear
pipeline: The app's own code between the stages is not counted.
warning: Latency was still falling during the timed runs. Set a longer --warmup.</system-out>
    </testcase>
  </testsuite>
</testsuites>
