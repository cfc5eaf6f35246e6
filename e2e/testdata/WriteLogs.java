import java.io.File;
import java.nio.file.Files;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.logaggregation.AggregatedLogFormat.LogKey;
import org.apache.hadoop.yarn.logaggregation.AggregatedLogFormat.LogValue;
import org.apache.hadoop.yarn.logaggregation.filecontroller.*;

/**
 * Uploads logs as alice's node would. The arguments are a folder, and then JOB,FORMAT,CODEC,CYCLES,BREAKS
 * for each job. In cycle N, three containers append the files of the subfolder N to their logs.
 * If BREAKS is true, the node dies during the last upload.
 */
public class WriteLogs {
  public static void main(String[] args) throws Exception {
    for (String job : List.of(args).subList(1, args.length)) {
      String[] words = job.split(",");
      Configuration conf = new YarnConfiguration();
      // Files with checksums cannot be appended to.
      conf.set("fs.file.impl", "org.apache.hadoop.fs.RawLocalFileSystem");
      conf.set("fs.AbstractFileSystem.file.impl", "org.apache.hadoop.fs.local.RawLocalFs");
      conf.addResource(new Path(args[0], "yarn-site.xml"));
      conf.set("yarn.log-aggregation.file-formats", words[1]);
      conf.set("yarn.nodemanager.log-aggregation.compression-type", words[2]);
      upload(conf, args[0], ApplicationId.fromString(words[0]), Integer.parseInt(words[3]), Boolean.parseBoolean(words[4]));
    }
  }

  static void upload(Configuration conf, String dir, ApplicationId job, int cycles, boolean breaks) throws Exception {
    UserGroupInformation user = UserGroupInformation.createRemoteUser("alice");
    NodeId node = NodeId.newInstance("node_1.example.com", 8041);
    LogAggregationFileController writer = new LogAggregationFileControllerFactory(conf).getFileControllerForWrite();
    writer.createAppDir("alice", job, user);
    Path target = writer.getRemoteNodeLogFileForApp(job, "alice", node);
    LogAggregationFileControllerContext context = new LogAggregationFileControllerContext(
        target, target.suffix(".tmp"), cycles > 1, cycles > 1 ? 3600 : -1, job, Map.of(ApplicationAccessType.VIEW_APP, "bob,".repeat(9000)), node, user);
    for (int cycle = 0; cycle < cycles; cycle++) {
      writer.initializeWriter(context);
      for (int number = 1; number <= 3; number++) {
        ContainerId id = ContainerId.newContainerId(ApplicationAttemptId.newInstance(job, 1), number);
        File logs = new File(dir, "node/" + job + "/" + id);
        logs.mkdirs();
        for (File more : new File(dir, "" + cycle).listFiles()) {
          Files.write(logs.toPath().resolve(more.getName()), Files.readAllBytes(more.toPath()), StandardOpenOption.CREATE, StandardOpenOption.APPEND);
        }
        LogValue value = new LogValue(List.of(dir + "/node"), id, "alice");
        writer.write(new LogKey(id), value);
        for (Path uploaded : value.getCurrentUpLoadedFilesPath()) {
          new File(uploaded.toString()).delete();
        }
      }
      context.setUploadedLogsInThisCycle(true);
      context.setLogUploadTimeStamp(System.currentTimeMillis() + cycle);
      if (!breaks || cycle < cycles - 1) {
        writer.postWrite(context);
      }
      writer.closeWriter();
    }
  }
}
