<configuration>
  <property><name>tony.application.framework</name><value>mxnet</value></property>
  <property><name>tony.scheduler.instances</name><value>1</value></property>
  <property><name>tony.server.instances</name><value>1</value></property>
  <property><name>tony.worker.instances</name><value>2</value></property>
</configuration>
