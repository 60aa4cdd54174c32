<?xml version="1.0" encoding="utf-8"?>
<clpeak format_version="2">
  <run backend="CUDA" device="Beta 200" driver="13.0">
    <category name="all">
      <test name="single_precision_compute" display="Single-precision compute" unit="gflops">
        <metric name="float">2000.5</metric>
        <metric name="float2">2100.25</metric>
      </test>
      <test name="half_precision_compute" display="Half-precision compute" unit="gflops">
        <metric name="half" status="unsupported" reason="no halves"/>
      </test>
      <test name="matrix" display="Matrix peak" unit="tflops">
        <metric name="int8">4.5</metric>
      </test>
      <test name="kernel_launch_latency" display="Kernel launch latency" unit="us">
        <metric name="roundtrip">9.25</metric>
      </test>
    </category>
  </run>
</clpeak>
