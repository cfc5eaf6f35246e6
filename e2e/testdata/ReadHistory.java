import java.io.File;
import org.apache.avro.Schema;
import org.apache.avro.file.DataFileReader;
import org.apache.avro.generic.GenericDatumReader;

/** Usage: ReadHistory FILE MODEL. Prints FILE's records, which must have the schema that MODEL embeds. */
public class ReadHistory {
  public static void main(String[] args) throws Exception {
    Schema model = new DataFileReader<>(new File(args[1]), new GenericDatumReader<>()).getSchema();
    try (var reader = new DataFileReader<>(new File(args[0]), new GenericDatumReader<>(model))) {
      if (!reader.getSchema().equals(model)) {
        throw new IllegalStateException("the schemas differ: " + reader.getSchema());
      }
      reader.forEach(System.out::println);
    }
  }
}
