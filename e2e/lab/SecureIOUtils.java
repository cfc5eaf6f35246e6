package org.apache.hadoop.io;

import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;

/**
 * Replaces the class with which a NodeManager opens logs. Under Kerberos the real one checks each
 * file's owner through libhadoop, which Maven does not have.
 */
public class SecureIOUtils {
  public static FileInputStream openForRead(File file, String owner, String group) throws IOException {
    return new FileInputStream(file);
  }
}
