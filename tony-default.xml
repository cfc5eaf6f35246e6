<?xml version="1.0" encoding="UTF-8"?>
<!--
  Every key that tony reads, with its default. The file is built into the binary: to change a key,
  set it in tony.xml, in $TONY_CONF_DIR/tony-site.xml, or with a conf flag.
-->
<configuration>

  <!-- Roles. ROLE stands for any name of lower-case letters, digits, _ and -, such as worker or ps. -->
  <property>
    <name>tony.ROLE.instances</name>
    <value>0</value>
    <description>Number of tasks. Setting this key declares the role.</description>
  </property>
  <property>
    <name>tony.ROLE.memory</name>
    <value>2g</value>
    <description>
      Memory of each task: a number with m, g or t. A bare number is in MiB.
    </description>
  </property>
  <property>
    <name>tony.ROLE.vcores</name>
    <value>1</value>
    <description>Virtual cores of each task.</description>
  </property>
  <property>
    <name>tony.ROLE.gpus</name>
    <value>0</value>
    <description>GPUs of each task, asked for as the YARN resource yarn.io/gpu.</description>
  </property>
  <property>
    <name>tony.ROLE.command</name>
    <description>
      Shell text that the role's tasks run, in place of tony.containers.command.
    </description>
  </property>
  <property>
    <name>tony.ROLE.resources</name>
    <description>
      Files for this role's tasks, in the form of tony.containers.resources.
    </description>
  </property>

  <!-- What tasks run. -->
  <property>
    <name>tony.application.framework</name>
    <value>tensorflow</value>
    <description>The variables that tasks get: tensorflow, pytorch or standalone.</description>
  </property>
  <property>
    <name>tony.containers.command</name>
    <description>
      Shell text that tasks run with bash. The executes flag, or words after a double dash,
      replace it.
    </description>
  </property>
  <property>
    <name>tony.containers.resources</name>
    <description>
      Comma-separated files, folders and URIs for every task, each as SOURCE[::NAME][#archive]. A
      conf flag adds to the list.
    </description>
  </property>
  <property>
    <name>tony.containers.envs</name>
    <description>
      Comma-separated NAME=VALUE pairs for every task. $NAME in a value is expanded on the node. A
      conf flag adds to the list.
    </description>
  </property>
  <property>
    <name>tony.execution.envs</name>
    <description>
      Like tony.containers.envs, but not expanded, and stronger than the variables common to all
      frameworks.
    </description>
  </property>

  <!-- The YARN application. -->
  <property>
    <name>tony.yarn.queue</name>
    <value>default</value>
    <description>The YARN queue.</description>
  </property>
  <property>
    <name>tony.application.name</name>
    <value>TensorFlowApplication</value>
    <description>The name that YARN shows.</description>
  </property>
  <property>
    <name>tony.application.type</name>
    <value>TONY</value>
    <description>The YARN application type. The list command shows this type.</description>
  </property>
  <property>
    <name>tony.application.tags</name>
    <description>Comma-separated YARN tags.</description>
  </property>
  <property>
    <name>tony.application.security.enabled</name>
    <description>Accepted and ignored: security follows the cluster's own setting.</description>
  </property>
  <property>
    <name>tony.am.memory</name>
    <value>2g</value>
    <description>
      Memory of the application master, cut down to the scheduler's maximum.
    </description>
  </property>
  <property>
    <name>tony.am.vcores</name>
    <value>1</value>
    <description>
      Virtual cores of the application master, cut down to the scheduler's maximum.
    </description>
  </property>
  <property>
    <name>tony.am.gpus</name>
    <value>0</value>
    <description>GPUs of the application master.</description>
  </property>
  <property>
    <name>tony.node.binary</name>
    <description>
      The tony binary to run on the nodes. By default this one if it suits them, else
      tony-linux-ARCH beside it.
    </description>
  </property>
  <property>
    <name>tony.node.architecture</name>
    <description>
      The nodes' processor: amd64 or arm64. By default a Linux client's own, else amd64.
    </description>
  </property>
  <property>
    <name>tony.history.location</name>
    <description>
      Root of the job history, as a path or URI. By default .tony/history in your HDFS home, or
      $TONY_HOME/history for local jobs.
    </description>
  </property>

  <!-- The outcome. The chief is every task of the role chief or, without that role, worker:0. Its
       failure ends the job. -->
  <property>
    <name>tony.application.untracked.jobtypes</name>
    <value>ps</value>
    <description>
      Roles that are not waited for, and are stopped when the others are done. Their failure ends
      the job.
    </description>
  </property>
  <property>
    <name>tony.application.sidecar.jobtypes</name>
    <value>tensorboard</value>
    <description>Roles that are not waited for, and whose failure is ignored.</description>
  </property>
  <property>
    <name>tony.application.stop-on-failure-jobtypes</name>
    <value>ps</value>
    <description>Roles whose failure ends the job at once.</description>
  </property>
  <property>
    <name>tony.application.fail-on-worker-failure-enabled</name>
    <value>false</value>
    <description>If true, the default of tony.application.on-worker-failure is fail.</description>
  </property>
  <property>
    <name>tony.application.on-worker-failure</name>
    <description>
      What the failure of any other task does. tolerate: go on, succeed and warn (the default for
      tensorflow and standalone). report: go on, and end FAILED. fail: stop at once (the default
      for pytorch, whose other ranks would hang).
    </description>
  </property>

  <!-- Time limits. Zero or less means no limit, unless the description says otherwise. Each also
       takes a time with its unit, such as 90s or 2h. -->
  <property>
    <name>tony.application.timeout</name>
    <value>0</value>
    <description>
      Milliseconds after which the job is killed. An attached client counts from submission, the
      application master from its own start.
    </description>
  </property>
  <property>
    <name>tony.am.startup-timeout</name>
    <value>0</value>
    <description>
      Milliseconds that an attached client waits for the application master to start.
    </description>
  </property>
  <property>
    <name>tony.container.allocation.timeout</name>
    <value>-1</value>
    <description>
      Milliseconds from the application master's start until every task must have registered.
    </description>
  </property>
  <property>
    <name>tony.container.registration.timeout</name>
    <value>-1</value>
    <description>
      Milliseconds from a container's grant until its task must have registered, download and
      unpacking included.
    </description>
  </property>
  <property>
    <name>tony.task.heartbeat-interval-ms</name>
    <value>1000</value>
    <description>Milliseconds between a task's heartbeats; at least 10.</description>
  </property>
  <property>
    <name>tony.task.max-missed-heartbeats</name>
    <value>25</value>
    <description>
      Heartbeats that a task may miss before it counts as lost; at least 3 are allowed. A task cut
      off from the application master stops itself after as long.
    </description>
  </property>
  <property>
    <name>tony.task.stop-grace-period</name>
    <value>15s</value>
    <description>
      Time between SIGTERM and SIGKILL when tony stops a task, with a unit such as 500ms, 30s or
      2m. 0s kills at once.
    </description>
  </property>
  <property>
    <name>tony.am.wait-client-signal-stop-timeout-sec</name>
    <value>15</value>
    <description>
      Seconds that a finished application master waits for an attached client to fetch the last
      output. 0 stands for 10 minutes.
    </description>
  </property>

  <!-- Messages. -->
  <property>
    <name>tony.task.executor.execution.error-message-max-depth</name>
    <value>20</value>
    <description>
      How many of the last lines of a failed task's stderr are shown and kept in history.
    </description>
  </property>
</configuration>
