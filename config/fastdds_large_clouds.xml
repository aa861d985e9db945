<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS's default shared-memory segment is 512 KB, smaller than one cloud, so most best-effort
     clouds are lost. Every process that publishes clouds needs this file:
     export FASTRTPS_DEFAULT_PROFILES_FILE=<this file>    (Fast DDS 2)
     export FASTDDS_DEFAULT_PROFILES_FILE=<this file>     (Fast DDS 3) -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shm</transport_id>
      <type>SHM</type>
      <!-- 28 MiB, so that a driver and the node both fit in Docker's default /dev/shm of 64 MiB. -->
      <segment_size>29360128</segment_size>
      <port_queue_capacity>4096</port_queue_capacity>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>large_udp</transport_id>
      <type>UDPv4</type>
      <!-- Linux caps these at net.core.wmem_max and net.core.rmem_max. -->
      <sendBufferSize>16777216</sendBufferSize>
      <receiveBufferSize>16777216</receiveBufferSize>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_clouds" is_default_profile="true">
    <rtps>
      <useBuiltinTransports>false</useBuiltinTransports>
      <userTransports>
        <transport_id>large_shm</transport_id>
        <transport_id>large_udp</transport_id>
      </userTransports>
    </rtps>
  </participant>
</profiles>
