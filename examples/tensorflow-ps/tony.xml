<configuration>
  <property><name>tony.chief.instances</name><value>1</value></property>
  <property><name>tony.worker.instances</name><value>2</value></property>
  <property><name>tony.ps.instances</name><value>1</value></property>
  <property><name>tony.evaluator.instances</name><value>1</value></property>

  <!-- Workers and the ps only serve the chief, so the job does not wait for them. -->
  <property><name>tony.application.untracked.jobtypes</name><value>worker,ps</value></property>

  <!-- The evaluator gets five minutes after the chief has ended. -->
  <property><name>tony.application.group.lead</name><value>chief</value></property>
  <property><name>tony.application.dependency.evaluator.timeout.after.lead</name><value>300</value></property>

  <!-- With this, the failure of a worker reaches the chief. -->
  <property><name>tony.execution.envs</name><value>GRPC_FAIL_FAST=use_caller</value></property>
</configuration>
