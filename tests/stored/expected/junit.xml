<?xml version='1.0' encoding='us-ascii'?>
<testsuites tests="18" failures="2" errors="4" skipped="0" name="tflite-harness">
  <testsuite tests="7" failures="2" errors="0" skipped="0" name="gates">
    <testcase classname="--fail-if-slower 5%" name="new.tflite on Rig Phone 1 (127.0.0.1:5601) (run 1), builtin x1">
      <system-out>it takes 0.283 to 0.476 times as long</system-out>
    </testcase>
    <testcase classname="--fail-if-slower 5%" name="new.tflite on Rig Phone 1 (127.0.0.1:5601) (run 1), xnnpack cache x1">
      <system-out>it takes 0.536 to 0.701 times as long</system-out>
    </testcase>
    <testcase classname="--fail-if-slower 5%" name="new.tflite on Rig Phone 1 (127.0.0.1:5601) (run 1), external libstand_in.so mode=wrong x1">
      <failure message="the old model's status is mismatch">the old model's status is mismatch</failure>
    </testcase>
    <testcase classname="--limit p90=1.00ms" name="new.tflite on Rig Phone 1 (127.0.0.1:5601) (run 1), builtin x1">
      <system-out>it is 250 ns</system-out>
    </testcase>
    <testcase classname="--limit p90=1.00ms" name="new.tflite on Rig Phone 1 (127.0.0.1:5601) (run 1), xnnpack cache x1">
      <system-out>it is 256 ns</system-out>
    </testcase>
    <testcase classname="--limit p90=1.00ms" name="new.tflite on Rig Phone 1 (127.0.0.1:5601) (run 1), external libstand_in.so mode=wrong x1">
      <system-out>it is 336 ns</system-out>
    </testcase>
    <testcase classname="--limit p90=1.00ms" name="new.tflite on Rig Phone 1 (127.0.0.1:5601) (run 1), nnapi x1">
      <failure message="its status is unavailable">its status is unavailable</failure>
    </testcase>
  </testsuite>
  <testsuite tests="11" failures="0" errors="4" skipped="0" name="cells">
    <testcase classname="old.tflite on Rig Phone 1 (127.0.0.1:5601) (run 1)" name="builtin x1">
      <system-out>runs: 96
median: 568 ns
95% interval: 430-726 ns
mean: 668 ns
min: 371 ns
p90: 722 ns
p99: -
per second: 1,500,000</system-out>
    </testcase>
    <testcase classname="old.tflite on Rig Phone 1 (127.0.0.1:5601) (run 1)" name="xnnpack cache x1">
      <system-out>runs: 96
median: 333 ns
95% interval: 271-346 ns
mean: 398 ns
min: 211 ns
p90: 416 ns
p99: -
per second: 2,510,000
against builtin (1 thread), paired: ratio 0.588 (0.462-0.692), faster
partly delegated: left 1 node to the builtin kernels: 1 SIGN.</system-out>
    </testcase>
    <testcase classname="old.tflite on Rig Phone 1 (127.0.0.1:5601) (run 1)" name="external libstand_in.so mode=wrong x1">
      <error message="mismatch: against builtin, output 'y' is off by 0.0593, where 0.000969 is allowed.">mismatch: against builtin, output 'y' is off by 0.0593, where 0.000969 is allowed.</error>
      <system-out>runs: 96
median: 538 ns
95% interval: 501-721 ns
mean: 664 ns
min: 481 ns
p90: 716 ns
p99: -
per second: 1,510,000
mismatch: against builtin, output 'y' is off by 0.0593, where 0.000969 is allowed.
partly delegated: left 2 nodes on the CPU: 1 SIGN, 1 SQUARE; XNNPACK took 1 of them.</system-out>
    </testcase>
    <testcase classname="old.tflite on Rig Phone 1 (127.0.0.1:5601) (run 1)" name="nnapi x1">
      <error message="unavailable: liblitert-lm.so offers no nnapi on this target. See docs/delegates.md for the runtimes that do.">unavailable: liblitert-lm.so offers no nnapi on this target. See docs/delegates.md for the runtimes that do.</error>
      <system-out>unavailable: liblitert-lm.so offers no nnapi on this target. See docs/delegates.md for the runtimes that do.</system-out>
    </testcase>
    <testcase classname="new.tflite on Rig Phone 1 (127.0.0.1:5601) (run 1)" name="builtin x1">
      <system-out>runs: 96
median: 205 ns
95% interval: 180-220 ns
mean: 280 ns
min: 170 ns
p90: 250 ns
p99: -
per second: 3,570,000
against old.tflite, paired: ratio 0.352 (0.283-0.476), faster
Their answers were not compared, because this run did not measure that.</system-out>
    </testcase>
    <testcase classname="new.tflite on Rig Phone 1 (127.0.0.1:5601) (run 1)" name="xnnpack cache x1">
      <system-out>runs: 96
median: 193 ns
95% interval: 150-221 ns
mean: 268 ns
min: 130 ns
p90: 256 ns
p99: -
per second: 3,740,000
against builtin (1 thread), paired: ratio 0.952 (0.734-1.13), unclear
against old.tflite, paired: ratio 0.583 (0.536-0.701), faster
Their answers were not compared, because this run did not measure that.
partly delegated: left 1 node to the builtin kernels: 1 SIGN.</system-out>
    </testcase>
    <testcase classname="new.tflite on Rig Phone 1 (127.0.0.1:5601) (run 1)" name="external libstand_in.so mode=wrong x1">
      <system-out>runs: 96
median: 243 ns
95% interval: 230-276 ns
mean: 559 ns
min: 210 ns
p90: 336 ns
p99: -
per second: 1,790,000
against builtin (1 thread), paired: ratio 1.21 (1.066-1.53), slower
partly delegated: left 1 node on the CPU: 1 SIGN.</system-out>
    </testcase>
    <testcase classname="new.tflite on Rig Phone 1 (127.0.0.1:5601) (run 1)" name="nnapi x1">
      <error message="unavailable: liblitert-lm.so offers no nnapi on this target. See docs/delegates.md for the runtimes that do.">unavailable: liblitert-lm.so offers no nnapi on this target. See docs/delegates.md for the runtimes that do.</error>
      <system-out>unavailable: liblitert-lm.so offers no nnapi on this target. See docs/delegates.md for the runtimes that do.</system-out>
    </testcase>
    <testcase classname="old.tflite on local (run 2), a run every 100 ms" name="builtin x1">
      <system-out>runs: 21
median: 28.2 us
95% interval: -
mean: 28.6 us
min: 23.7 us
p90: 33.2 us
p99: -
per second: 35,000</system-out>
    </testcase>
    <testcase classname="old.tflite on local (run 2), a run every 100 ms" name="xnnpack x1">
      <system-out>runs: 21
median: 34.3 us
95% interval: -
mean: 40.8 us
min: 26.7 us
p90: 60.3 us
p99: -
per second: 24,500
against builtin (1 thread), paired: ratio 1.21 (-), unclear
partly delegated: left 1 node to the builtin kernels: 1 SIGN.</system-out>
    </testcase>
    <testcase classname="the run" name="is finished">
      <error message="Run 2 is unfinished: the figures are from the rounds that it completed.">Run 2 is unfinished: the figures are from the rounds that it completed.</error>
    </testcase>
  </testsuite>
</testsuites>
