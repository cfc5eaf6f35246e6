import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.hadoop.thirdparty.protobuf.DescriptorProtos.FileDescriptorSet;
import org.apache.hadoop.thirdparty.protobuf.Descriptors.FileDescriptor;

/** Usage: Descriptors OUT CLASS... Writes the descriptors that Hadoop's generated classes embed. */
public class Descriptors {
  public static void main(String[] args) throws Exception {
    FileDescriptorSet.Builder set = FileDescriptorSet.newBuilder();
    for (int i = 1; i < args.length; i++) {
      Object file = Class.forName(args[i]).getMethod("getDescriptor").invoke(null);
      set.addFile(((FileDescriptor) file).toProto());
    }
    Files.write(Path.of(args[0]), set.build().toByteArray());
  }
}
