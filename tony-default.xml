<?xml version="1.0" encoding="UTF-8"?>
<!--
  Every key that tony knows, with its default. The file is built into the binary: to change a key,
  set it in tony.xml, in $TONY_CONF_DIR/tony-site.xml, or with a conf flag.

  Jobs accept the keys of a section marked "unread" without acting on them. The mark is the note that
  a user gets, or "silent". make docs turns this file into docs/keys.md.
-->
<configuration>

  <configuration title="Roles">
    <description>
      ROLE stands for a name such as worker or ps: a lower-case letter, and then those, digits, _ and -. It cannot be
      am, application, container, containers or task.
    </description>
    <property>
      <name>tony.ROLE.instances</name>
      <value>0</value>
      <description>Number of tasks. Setting this key declares the role.</description>
    </property>
    <property>
      <name>tony.ROLE.memory</name>
      <value>2g</value>
      <description>Memory of each task: a number with m, g or t. A bare number is in MiB.</description>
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
      <name>tony.ROLE.yarn-resource.RESOURCE</name>
      <description>
        How much of any other YARN resource each task has, such as yarn.io/fpga, in the type's own units.
      </description>
    </property>
    <property>
      <name>tony.ROLE.min-instances</name>
      <description>
        Makes the role elastic. It starts once it has this many tasks, goes on with fewer than its instances after a
        loss, and grows when containers arrive. Each change restarts the gang.
      </description>
    </property>
    <property>
      <name>tony.ROLE.processes</name>
      <value>1</value>
      <description>Ranks in each container: a number up to 256, or gpus for one for each GPU.</description>
    </property>
    <property>
      <name>tony.ROLE.command</name>
      <description>Shell text that the role's tasks run, in place of tony.containers.command.</description>
    </property>
    <property>
      <name>tony.ROLE.resources</name>
      <description>Files for this role's tasks, in the form of tony.containers.resources.</description>
    </property>
    <property>
      <name>tony.ROLE.input</name>
      <description>
        Data that the role's tasks share out: hive:DATABASE.TABLE, with WHERE FILTER after it to pick partitions, or a
        comma-separated list of files, folders and patterns. Each task finds its share in the file that
        $TONY_INPUT_MANIFEST names.
      </description>
    </property>
  </configuration>

  <configuration title="What tasks run">
    <property>
      <name>tony.application.framework</name>
      <value>tensorflow</value>
      <description>
        What tasks are told of each other: tensorflow, pytorch, horovod, mxnet, standalone, torchrun, lightning,
        accelerate, jax, xgboost or ray.
      </description>
    </property>
    <property>
      <name>tony.containers.command</name>
      <description>Shell text that tasks run with bash. --executes, or a command after --, replaces it.</description>
    </property>
    <property>
      <name>tony.python-exec-path</name>
      <description>
        The interpreter of the TensorBoard sidecar and of Ray's nodes. By default that of the command, else python or
        python3.
      </description>
    </property>
    <property>
      <name>tony.containers.resources</name>
      <description>
        Comma-separated files, folders and URIs for every task, each as SOURCE[::NAME][#archive]. --resources and --conf
        add to the list.
      </description>
    </property>
    <property>
      <name>tony.containers.envs</name>
      <description>
        Comma-separated NAME=VALUE pairs for every task. $NAME in a value is expanded on the node. --container_env and
        --conf add to the list.
      </description>
    </property>
    <property>
      <name>tony.execution.envs</name>
      <description>
        Like tony.containers.envs, but not expanded on the node, and stronger than the variables common to all
        frameworks. --shell_env and --conf add to the list.
      </description>
    </property>
    <property>
      <name>tony.application.output</name>
      <description>
        The folder, as a path or URI, that each task's $TONY_OUTPUT_DIR is uploaded to, under ROLE-INDEX.
      </description>
    </property>
    <property>
      <name>tony.application.tensorboard-log-dir</name>
      <description>Starts a TensorBoard sidecar on this folder, as the role tensorboard.</description>
    </property>
  </configuration>

  <configuration title="The application master">
    <description>
      With preprocessing, or in a job without roles, the task am:0 gets this size, and the master itself at most 2g and
      one vcore.
    </description>
    <property>
      <name>tony.am.memory</name>
      <value>2g</value>
      <description>
        Memory of the application master. It is raised if the job has too many tasks for it, and cut down to the
        scheduler's maximum.
      </description>
    </property>
    <property>
      <name>tony.am.vcores</name>
      <value>1</value>
      <description>Virtual cores of the application master, cut down to the scheduler's maximum.</description>
    </property>
    <property>
      <name>tony.am.gpus</name>
      <value>0</value>
      <description>GPUs of the application master.</description>
    </property>
    <property>
      <name>tony.am.command</name>
      <description>Shell text that am:0 runs, in place of tony.containers.command.</description>
    </property>
    <property>
      <name>tony.am.resources</name>
      <description>Files for am:0, in the form of tony.containers.resources.</description>
    </property>
    <property>
      <name>tony.am.input</name>
      <description>Data that am:0 reads, in the form of tony.ROLE.input.</description>
    </property>
    <property>
      <name>tony.am.node-label</name>
      <description>The node label of the master and of am:0.</description>
    </property>
  </configuration>

  <configuration title="Start order">
    <property>
      <name>tony.application.distributed-mode</name>
      <value>GANG</value>
      <description>
        GANG starts no command until every task of its stage has registered. FCFS starts each as soon as it can.
      </description>
    </property>
    <property>
      <name>tony.application.enable-preprocess</name>
      <value>false</value>
      <description>
        Runs am:0 before any other task. The rest of its first stdout line with 'Model parameters: ' becomes
        $MODEL_PARAMS.
      </description>
    </property>
    <property>
      <name>tony.application.prepare-stage</name>
      <description>
        Roles that run first. If only tony.application.training-stage is set, all that it leaves out.
      </description>
    </property>
    <property>
      <name>tony.application.training-stage</name>
      <description>
        Roles that start when the tracked tasks of the prepare stage have succeeded. If empty, all the others.
      </description>
    </property>
  </configuration>

  <configuration title="The outcome">
    <description>
      The chief is every task of the role chief or, without that role, worker:0. Its failure ends the job.
    </description>
    <property>
      <name>tony.application.untracked.jobtypes</name>
      <value>ps</value>
      <description>
        Roles that are not waited for, and are stopped when the others are done. Their failure ends the job.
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
        What the failure of a tracked task other than the chief does. tolerate: go on, succeed and warn (the default for
        tensorflow, mxnet, standalone and ray). report: go on, and end FAILED. fail: stop at once (the default for the
        rest, whose other ranks would hang).
      </description>
    </property>
    <property>
      <name>tony.application.group.GROUP</name>
      <description>The roles of a group, which tony.application.dependency keys refer to.</description>
    </property>
    <property>
      <name>tony.application.dependency.ROLE.timeout.after.GROUP</name>
      <description>
        Seconds that the role may go on after every task of the group has ended. Then the job fails; with 0, at once.
      </description>
    </property>
    <property>
      <name>tony.application.dependency.ROLE.timeout.after.GROUP.ignored</name>
      <description>
        If true, a role that outlasts the group by that time becomes untracked, and does not fail the job.
      </description>
    </property>
  </configuration>

  <configuration title="Restarts">
    <property>
      <name>tony.am.retry-count</name>
      <value>0</value>
      <description>
        How often a job starts again after a failure or a hang of its own. The gang restarts from its first stage, in
        the containers that it holds; where the framework allows, only the one task does.
      </description>
    </property>
    <property>
      <name>tony.application.fault-retries</name>
      <value>20</value>
      <description>
        How often a job starts again after a fault that is not its own: a lost node or executor, failed disks,
        preemption, or a container that does not launch. With 0, each is the task's failure.
      </description>
    </property>
    <property>
      <name>tony.am.max-attempts</name>
      <value>0</value>
      <description>
        The job ends when this many application masters have died within ten minutes. 0 is the cluster's
        yarn.resourcemanager.am.max-attempts, usually 2, and the cluster caps a higher number.
      </description>
    </property>
    <property>
      <name>tony.application.hang-timeout</name>
      <value>0s</value>
      <description>
        The job counts as hung when no task has written output or touched $TONY_PROGRESS_FILE for this long, such as
        20m. Its Python stacks are saved, and it restarts or fails. With 0 it never counts as hung.
      </description>
    </property>
  </configuration>

  <configuration title="Time limits">
    <description>
      Zero or less means no limit, unless the description says otherwise. Any time may be written with its unit, such as
      90s or 2h.
    </description>
    <property>
      <name>tony.application.timeout</name>
      <value>0</value>
      <description>
        Milliseconds after which the job is killed. An attached client counts from submission, the application master
        from its own start.
      </description>
    </property>
    <property>
      <name>tony.am.startup-timeout</name>
      <value>0</value>
      <description>Milliseconds that an attached client waits for the application master to start.</description>
    </property>
    <property>
      <name>tony.container.allocation.timeout</name>
      <value>-1</value>
      <description>
        Milliseconds from the start of a stage until all its tasks must have registered. Not under FCFS or standalone.
      </description>
    </property>
    <property>
      <name>tony.container.registration.timeout</name>
      <value>-1</value>
      <description>
        Milliseconds from a container's grant until its task must have registered, download and unpacking included.
      </description>
    </property>
    <property>
      <name>tony.task.executor.registry-timeout-sec</name>
      <value>0</value>
      <description>
        Seconds that a new executor tries to reach the application master. With 0 it tries as long as it may miss
        heartbeats.
      </description>
    </property>
    <property>
      <name>tony.task.executor.execution-timeout-ms</name>
      <value>0</value>
      <description>Milliseconds that each command may run. Then it is stopped, and its task has failed.</description>
    </property>
    <property>
      <name>tony.task.heartbeat-interval-ms</name>
      <value>1000</value>
      <description>
        Milliseconds between a task's heartbeats, at least 10. A large job sends them less often, within the same
        deadline.
      </description>
    </property>
    <property>
      <name>tony.task.max-missed-heartbeats</name>
      <value>25</value>
      <description>
        Heartbeats that a task may miss before it counts as lost. Fewer than 3 count as 3. A task cut off from the
        application master stops itself after as long.
      </description>
    </property>
    <property>
      <name>tony.task.stop-grace-period</name>
      <value>15s</value>
      <description>
        Time between SIGTERM and SIGKILL when tony stops a task, with a unit such as 500ms, 30s or 2m. 0s kills at once.
      </description>
    </property>
    <property>
      <name>tony.am.wait-client-signal-stop-timeout-sec</name>
      <value>15</value>
      <description>
        Seconds that a finished application master waits for an attached client to fetch the last output. 0 means 10
        minutes.
      </description>
    </property>
    <property>
      <name>tony.application.num-client-rm-connect-retries</name>
      <value>0</value>
      <description>
        How often tony submit tries again to reach the ResourceManager, yarn.resourcemanager.connect.retry-interval.ms
        apart.
      </description>
    </property>
  </configuration>

  <configuration title="Caps">
    <description>
      The client refuses a job that exceeds one. A negative cap is none. A cap in tony-site.xml cannot be raised by the
      job.
    </description>
    <property>
      <name>tony.task.max-total-instances</name>
      <value>-1</value>
      <description>Tasks in all roles.</description>
    </property>
    <property>
      <name>tony.task.max-total-gpus</name>
      <value>-1</value>
      <description>
        GPUs of all tasks and of the application master. Those that a task only shares do not count.
      </description>
    </property>
    <property>
      <name>tony.user.max-total-gpus</name>
      <value>-1</value>
      <description>GPUs of this job and of the user's other unfinished ones together.</description>
    </property>
    <property>
      <name>tony.task.max-total-RESOURCE</name>
      <description>The sum of tony.ROLE.RESOURCE over all tasks, for memory, vcores or a key of your own.</description>
    </property>
    <property>
      <name>tony.ROLE.max-instances</name>
      <description>Tasks in this role.</description>
    </property>
  </configuration>

  <configuration title="The YARN application">
    <property>
      <name>tony.yarn.queue</name>
      <value>default</value>
      <description>The YARN queue.</description>
    </property>
    <property>
      <name>tony.application.priority</name>
      <value>0</value>
      <description>
        YARN's priority within the queue. Higher goes first, up to yarn.cluster.max-application-priority.
      </description>
    </property>
    <property>
      <name>tony.application.wait-for-capacity</name>
      <value>false</value>
      <description>
        Whether a job that is larger than the cluster or its queue is queued with a warning, as suits a cluster that
        autoscales. Otherwise it is refused.
      </description>
    </property>
    <property>
      <name>tony.application.gang-hold-timeout</name>
      <value>20s</value>
      <description>
        How long a partial gang that has stopped growing is held, at least, before it is given back and asked for again
        after a random pause, or once YARN reports room for it. The hold and the pause grow each time. A job that has
        started keeps its containers. 0 holds them for ever, as TonY does.
      </description>
    </property>
    <property>
      <name>tony.application.name</name>
      <value>TensorFlowApplication</value>
      <description>The name that YARN shows.</description>
    </property>
    <property>
      <name>tony.application.type</name>
      <value>TONY</value>
      <description>The YARN application type. tony list shows only jobs of this type.</description>
    </property>
    <property>
      <name>tony.application.tags</name>
      <description>Comma-separated YARN tags.</description>
    </property>
  </configuration>

  <configuration title="Placement">
    <description>
      A constraint is notin,node,TAG or in,rack,TAG or cardinality,node,TAG,MIN,MAX or ATTRIBUTE=VALUE, or several
      joined as and(A:B) or or(A:B). It needs yarn.resourcemanager.placement-constraints.handler on the cluster.
    </description>
    <property>
      <name>tony.ROLE.placement</name>
      <description>
        pack puts the role on the fewest nodes, and spread on the most. Neither needs anything of the cluster.
      </description>
    </property>
    <property>
      <name>tony.application.placement</name>
      <description>pack or spread, for all the roles that have no placement of their own, taken together.</description>
    </property>
    <property>
      <name>tony.application.placement-wait</name>
      <value>30s</value>
      <description>How long pack or spread is insisted on, before the job takes what there is.</description>
    </property>
    <property>
      <name>tony.application.node-label</name>
      <description>The node label of every container that has none of its own.</description>
    </property>
    <property>
      <name>tony.ROLE.node-label</name>
      <description>The node label of the role's containers.</description>
    </property>
    <property>
      <name>tony.application.placement-spec</name>
      <description>A constraint on every task, in addition to its role's.</description>
    </property>
    <property>
      <name>tony.ROLE.placement-spec</name>
      <description>A constraint on the role's tasks.</description>
    </property>
    <property>
      <name>tony.containers.placement-spec</name>
      <description>The constraint of roles that have none.</description>
    </property>
    <property>
      <name>tony.ROLE.allocation-tags</name>
      <description>Tags by which constraints refer to the role's containers.</description>
    </property>
    <property>
      <name>tony.containers.allocation-tags</name>
      <description>The tags of roles that have none. By default each role's own name.</description>
    </property>
  </configuration>

  <configuration title="Sharing GPUs">
    <property>
      <name>tony.task.assign-gpus</name>
      <value>true</value>
      <description>
        Whether a task that can see more GPUs than it was granted takes its own, and hides the others.
      </description>
    </property>
    <property>
      <name>tony.ROLE.colocate-with</name>
      <description>
        The role in whose containers, and on whose GPUs, this one runs. Its tasks are dealt out among them, and its
        memory and vcores are added to their size.
      </description>
    </property>
    <property>
      <name>tony.ROLE.gpu-memory-share</name>
      <description>
        The part of each GPU's memory that a task may use, such as 0.25 or 25%. By default, guaranteed tasks in one
        container divide what the named shares leave.
      </description>
    </property>
    <property>
      <name>tony.ROLE.class</name>
      <value>guaranteed</value>
      <description>
        guaranteed or opportunistic. An opportunistic role runs when there is room, and never delays or fails the job.
        With GPUs it needs colocate-with.
      </description>
    </property>
    <property>
      <name>tony.ROLE.lend-memory</name>
      <description>
        Lets your other jobs borrow the role's idle GPU time. This much memory is added to each container, and a
        borrower that uses more is evicted.
      </description>
    </property>
    <property>
      <name>tony.application.borrow</name>
      <description>A running job of yours in whose containers this one runs, while their GPUs are idle.</description>
    </property>
    <property>
      <name>tony.guest.pause-at-percent</name>
      <value>10</value>
      <description>
        Opportunistic and borrowing tasks in this job's containers are paused while it keeps a GPU this busy.
      </description>
    </property>
    <property>
      <name>tony.guest.evict-at-percent</name>
      <value>90</value>
      <description>
        Opportunistic and borrowing tasks in this job's containers are evicted, and started again later, when a GPU's
        memory is this full.
      </description>
    </property>
  </configuration>

  <configuration title="Idle GPUs">
    <description>
      What tony-site.xml sets here, a job can make only stricter. A time needs its unit, and 0 means never.
    </description>
    <property>
      <name>tony.idle-gpus.below-percent</name>
      <value>5</value>
      <description>A GPU is idle while its utilisation is below this.</description>
    </property>
    <property>
      <name>tony.idle-gpus.warn-after</name>
      <value>30m</value>
      <description>How long a job may hold idle GPUs before it is warned.</description>
    </property>
    <property>
      <name>tony.idle-gpus.stop-after</name>
      <value>0</value>
      <description>How long all of a job's GPUs may be idle before it is killed.</description>
    </property>
  </configuration>

  <configuration title="Docker">
    <property>
      <name>tony.docker.enabled</name>
      <value>false</value>
      <description>Runs every container that has an image, the master's too, in YARN's Docker runtime.</description>
    </property>
    <property>
      <name>tony.docker.containers.image</name>
      <description>The image of roles that have none.</description>
    </property>
    <property>
      <name>tony.docker.ROLE.image</name>
      <description>The role's image.</description>
    </property>
    <property>
      <name>tony.docker.am.image</name>
      <description>The image of the master and of am:0.</description>
    </property>
    <property>
      <name>tony.docker.containers.mount</name>
      <description>Comma-separated mounts, each as SOURCE:TARGET:ro or SOURCE:TARGET:rw.</description>
    </property>
  </configuration>

  <configuration title="Staging">
    <property>
      <name>tony.staging.location</name>
      <description>
        Path or URI below which each user has a folder, named after them, for their cache and their jobs' plans. By
        default those are in .tony in the user's home. Set it in tony-site.xml. Local jobs ignore it.
      </description>
    </property>
    <property>
      <name>tony.staging.keep-days</name>
      <value>14</value>
      <description>
        Days for which an entry stays in your staging cache after the last job was submitted with it. A submission
        removes older ones, about once a day, unless a queued or running job needs them. 0 keeps them for ever. Each
        submission goes by its own value, so set it in tony-site.xml to hold for all.
      </description>
    </property>
    <property>
      <name>tony.node.binary</name>
      <description>
        The tony binary to run on the nodes. By default this one if it suits them, else tony-linux-ARCH beside it or in
        ../libexec/tony.
      </description>
    </property>
    <property>
      <name>tony.node.architecture</name>
      <description>The nodes' processor: amd64 or arm64. By default a Linux client's own, else amd64.</description>
    </property>
  </configuration>

  <configuration title="Security and network">
    <property>
      <name>tony.application.keytab</name>
      <description>
        A local keytab to log in with. The master gets a copy, and replaces the job's tokens before they expire.
      </description>
    </property>
    <property>
      <name>tony.application.principal</name>
      <description>Whom to log in as, if the keytab holds several principals.</description>
    </property>
    <property>
      <name>tony.other.namenodes</name>
      <description>
        Comma-separated file systems that tasks use, beyond those that the job's settings name. On a Kerberized cluster
        the job gets a token for each. A gs:// bucket here counts for tony.gcs.send-key.
      </description>
    </property>
    <property>
      <name>tony.gcs.send-key</name>
      <value>true</value>
      <description>
        Whether a job that names a gs:// bucket gets the service account's key with which it was submitted. Without one,
        it reaches buckets with the nodes' own credentials.
      </description>
    </property>
    <property>
      <name>tony.application.view-acls</name>
      <description>
        Who may see the job's logs and configuration, beside its owner: comma-separated users and @groups, or * for
        everyone.
      </description>
    </property>
    <property>
      <name>tony.port-range</name>
      <description>
        The ports that the master and the tasks may listen on, such as 41000-41099,42000. By default the master takes
        any, and tasks 20000-32767.
      </description>
    </property>
    <property>
      <name>tony.network-interface</name>
      <description>
        Where the master and the tasks are reached, in place of their NodeManager's host name: an interface such as eth1
        or ib*, or a network such as 10.2.0.0/16. Of several, separated by commas, each node takes the first that it
        has.
      </description>
    </property>
  </configuration>

  <configuration title="Hadoop's files">
    <property>
      <name>tony.application.hdfs-conf-path</name>
      <description>A local file that is read after the cluster's own, and that tasks get as hdfs-site.xml.</description>
    </property>
    <property>
      <name>tony.application.yarn-conf-path</name>
      <description>A local file that is read after the cluster's own, and that tasks get as yarn-site.xml.</description>
    </property>
    <property>
      <name>tony.application.hadoop.location</name>
      <description>An archive that is unpacked for every task, as URI[#NAME].</description>
    </property>
    <property>
      <name>tony.application.hadoop.classpath</name>
      <description>
        Comma-separated entries that replace yarn.application.classpath in the tasks' $CLASSPATH.
      </description>
    </property>
    <property>
      <name>tony.application.mapred-conf-path</name>
      <description>
        A local file whose mapreduce.application.framework.path and mapreduce.application.classpath are the defaults of
        tony.application.hadoop.location and tony.application.hadoop.classpath.
      </description>
    </property>
  </configuration>

  <configuration title="History and messages">
    <property>
      <name>tony.history.location</name>
      <description>
        Root of the job history, as a path or URI. By default .tony/history in your HDFS home, or $TONY_HOME/history for
        a local job. A local job ignores a URI that is not on this machine, except a gs:// one that the job itself sets.
      </description>
    </property>
    <property>
      <name>tony.portal.url</name>
      <description>The address of a history portal. If set, tony submit prints the job's link.</description>
    </property>
    <property>
      <name>tony.task.executor.execution.error-message-max-depth</name>
      <value>20</value>
      <description>How many of the last lines of a failed task's stderr are shown and kept in history.</description>
    </property>
  </configuration>

  <configuration title="Looking inside a job">
    <property>
      <name>tony.task.metrics-interval-ms</name>
      <value>5000</value>
      <description>
        Milliseconds between samples of each task's CPU, memory and GPUs: at least 100, or 0 for none.
      </description>
    </property>
    <property>
      <name>tony.task.gpu-metrics.enabled</name>
      <value>true</value>
      <description>Whether samples include figures from nvidia-smi, in roles that have GPUs.</description>
    </property>
    <property>
      <name>tony.gpu-exec-path</name>
      <description>
        nvidia-smi on the nodes, or its folder. Failing that, it is sought on the PATH, and in /usr/bin, /bin and
        /usr/local/nvidia/bin.
      </description>
    </property>
    <property>
      <name>tony.application.exec.enabled</name>
      <value>true</value>
      <description>
        Whether the owner may use tony exec. If tony-site.xml says false, no job can change that.
      </description>
    </property>
    <property>
      <name>tony.application.forward.enabled</name>
      <value>true</value>
      <description>
        Whether the owner may use tony forward, and so tony notebook. If tony-site.xml says false, no job can change
        that.
      </description>
    </property>
  </configuration>

  <configuration title="The portal" unread="silent" portal="true">
    <description>tony portal reads these from tony-site.xml. Jobs share that file, and pass over them.</description>
    <property>
      <name>tony.history.intermediate</name>
      <description>
        Where the portal finds the folders that jobs write. By default intermediate, below tony.history.location.
      </description>
    </property>
    <property>
      <name>tony.history.finished</name>
      <description>
        Where the portal moves the folders of finished jobs. By default finished, below tony.history.location.
      </description>
    </property>
    <property>
      <name>tony.history.mover-interval-ms</name>
      <value>300000</value>
      <description>Milliseconds between the portal's moves of finished jobs.</description>
    </property>
    <property>
      <name>tony.history.purger-interval-ms</name>
      <value>21600000</value>
      <description>Milliseconds between the portal's deletions of old jobs.</description>
    </property>
    <property>
      <name>tony.history.retention-sec</name>
      <value>2592000</value>
      <description>
        Seconds for which the portal keeps a finished job, and then to the end of that day; 0 does not mean for ever. It
        deletes nothing unless you set this key or one of the four above.
      </description>
    </property>
    <property>
      <name>tony.history.finished-dir-timezone</name>
      <value>UTC</value>
      <description>
        The time zone of the portal's date folders: a name such as Asia/Tokyo, or an offset such as GMT+8.
      </description>
    </property>
    <property>
      <name>tony.portal.scan-interval</name>
      <value>10s</value>
      <description>How often the portal looks for new jobs, and asks whether the running ones still run.</description>
    </property>
    <property>
      <name>tony.portal.bind-host</name>
      <value>127.0.0.1</value>
      <description>The address that the portal listens on. 0.0.0.0 is every interface.</description>
    </property>
    <property>
      <name>tony.https.port</name>
      <value>19886</value>
      <description>
        The portal's TLS port, or disabled. With no keystore and neither port set, it serves plain HTTP here.
      </description>
    </property>
    <property>
      <name>tony.http.port</name>
      <value>disabled</value>
      <description>The portal's plain port, or disabled.</description>
    </property>
    <property>
      <name>tony.https.keystore.path</name>
      <description>The portal's key and certificates, as one PEM, PKCS12 or JKS file.</description>
    </property>
    <property>
      <name>tony.https.keystore.password</name>
      <value>password</value>
      <description>The keystore's password.</description>
    </property>
    <property>
      <name>tony.keytab.location</name>
      <description>
        The keytab with which the portal logs in to a Kerberized cluster. Without one it uses your ticket.
      </description>
    </property>
    <property>
      <name>tony.keytab.user</name>
      <description>
        The portal's principal, if the keytab holds several. _HOST stands for this machine's name.
      </description>
    </property>
    <property>
      <name>tony.portal.authentication</name>
      <value>none</value>
      <description>How the portal learns who is asking: none, spnego or proxy.</description>
    </property>
    <property>
      <name>tony.portal.spnego.keytab</name>
      <description>
        The keytab of HTTP/HOST, for each name by which browsers reach the portal. By default tony.keytab.location.
      </description>
    </property>
    <property>
      <name>tony.portal.proxy.addresses</name>
      <description>Comma-separated addresses or CIDR ranges of the proxies that the portal believes.</description>
    </property>
    <property>
      <name>tony.portal.proxy.header</name>
      <value>X-Forwarded-User</value>
      <description>The header in which a proxy names the user.</description>
    </property>
    <property>
      <name>tony.portal.admins</name>
      <description>Who may see every job's logs and configuration: comma-separated users and @groups.</description>
    </property>
    <property>
      <name>tony.portal.cache.max-entries</name>
      <description>
        Accepted and not needed: the portal lists every job, and keeps only a short row of each.
      </description>
    </property>
    <property>
      <name>tony.https.keystore.type</name>
      <description>Accepted and not needed: the file's content tells.</description>
    </property>
    <property>
      <name>tony.https.keystore.algorithm</name>
      <description>Accepted and not needed.</description>
    </property>
    <property>
      <name>tony.secret.key</name>
      <description>Accepted and not needed: the portal signs its cookie with a random key.</description>
    </property>
  </configuration>

  <configuration title="Written by tony" unread="silent">
    <description>Tasks find these in tony-final.xml.</description>
    <property>
      <name>tony.version-info.version</name>
      <description>The version of tony.</description>
    </property>
    <property>
      <name>tony.version-info.revision</name>
      <description>The commit that it was built from.</description>
    </property>
    <property>
      <name>tony.version-info.branch</name>
      <description>That commit's branch.</description>
    </property>
    <property>
      <name>tony.version-info.date</name>
      <description>That commit's time.</description>
    </property>
    <property>
      <name>tony.version-info.user</name>
      <description>Unknown, so that builds are reproducible.</description>
    </property>
    <property>
      <name>tony.version-info.url</name>
      <description>Unknown.</description>
    </property>
    <property>
      <name>tony.version-info.checksum</name>
      <description>Unknown.</description>
    </property>
  </configuration>

  <configuration title="Accepted: Java options" unread="tony starts no JVM">
    <property>
      <name>tony.task.am.jvm.opts</name>
      <description>Options of TonY's master.</description>
    </property>
    <property>
      <name>tony.task.executor.jvm.opts</name>
      <description>Options of TonY's executor.</description>
    </property>
    <property>
      <name>tony.task.default.jvm.opts</name>
      <description>Options of TonY's master and executor.</description>
    </property>
  </configuration>

  <configuration title="Accepted: Horovod's driver" unread="the application master serves Horovod's rendezvous, so there is no driver">
    <property>
      <name>tony.horovod.driver.mode.debug</name>
      <value>false</value>
      <description>If true, a role named driver is left out. Otherwise a Horovod job with one is refused.</description>
    </property>
    <property>
      <name>tony.horovod.mode.test</name>
      <description>Chose a fake driver.</description>
    </property>
    <property>
      <name>tony.horovod.mode.test.fast.fail</name>
      <description>Chose a driver that fails.</description>
    </property>
  </configuration>

  <configuration title="Accepted: never read by TonY" unread="TonY never read it either; tony.application.prepare-stage orders roles">
    <property>
      <name>tony.ROLE.depends-on</name>
      <description>Declared, but without effect.</description>
    </property>
  </configuration>

  <configuration title="Accepted: security" unread="silent">
    <description>Security follows the cluster's own hadoop.security.authentication.</description>
    <property>
      <name>tony.application.security.enabled</name>
      <description>Whether TonY fetched tokens.</description>
    </property>
  </configuration>
</configuration>
