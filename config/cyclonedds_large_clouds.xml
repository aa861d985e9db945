<?xml version="1.0" encoding="UTF-8"?>
<!-- A whole cloud must fit in the socket's receive buffer, which Linux caps:
     sudo sysctl -w net.core.rmem_max=67108864
     export CYCLONEDDS_URI=file://<this file> -->
<CycloneDDS xmlns="https://cdds.io/config">
  <Domain Id="any">
    <General>
      <MaxMessageSize>65500B</MaxMessageSize>
    </General>
    <Internal>
      <!-- `max` takes what the system grants; `min` would refuse to start with less. -->
      <SocketReceiveBufferSize max="64MB"/>
      <Watermarks><WhcHigh>500kB</WhcHigh></Watermarks>
    </Internal>
  </Domain>
</CycloneDDS>
