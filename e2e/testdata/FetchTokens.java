import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.yarn.client.ClientRMProxy;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.util.ConverterUtils;

/** Usage: FetchTokens RENEWER FORMAT OUT. Writes a token file as a workflow scheduler does. */
public class FetchTokens {
  public static void main(String[] args) throws Exception {
    YarnConfiguration conf = new YarnConfiguration();
    Credentials credentials = new Credentials();
    FileSystem.get(conf).addDelegationTokens(args[0], credentials);
    try (YarnClient yarn = YarnClient.createYarnClient()) {
      yarn.init(conf);
      yarn.start();
      Text service = ClientRMProxy.getRMDelegationTokenService(conf);
      Token<?> token = ConverterUtils.convertFromYarn(yarn.getRMDelegationToken(new Text("yarn")), service);
      credentials.addToken(service, token);
    }
    credentials.writeTokenStorageFile(new Path("file://" + args[2]), conf, Credentials.SerializedFormat.valueOf(args[1]));
  }
}
