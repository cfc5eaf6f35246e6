import java.lang.reflect.Field;
import java.util.HashMap;
import java.util.Map;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.linux.runtime.DockerLinuxContainerRuntime;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.linux.runtime.OCIContainerRuntime;

/** Prints what the NodeManager's Docker runtime makes of NAME=VALUE arguments. */
public class DockerRequest {
  public static void main(String[] args) throws Exception {
    Map<String, String> env = new HashMap<>();
    for (String pair : args) {
      env.put(pair.split("=", 2)[0], pair.split("=", 2)[1]);
    }
    System.out.println("requested: " + DockerLinuxContainerRuntime.isDockerContainerRequested(new Configuration(false), env));
    String image = env.get(DockerLinuxContainerRuntime.ENV_DOCKER_CONTAINER_IMAGE);
    DockerLinuxContainerRuntime.validateImageName(image);
    System.out.println("image: " + image);
    Field pattern = OCIContainerRuntime.class.getDeclaredField("USER_MOUNT_PATTERN");
    pattern.setAccessible(true);
    String mounts = env.get(DockerLinuxContainerRuntime.ENV_DOCKER_CONTAINER_MOUNTS);
    System.out.println("mounts: " + ((Pattern) pattern.get(null)).matcher(mounts).results().count());
  }
}
