package taskexecutor

import (
	"os"
	"path/filepath"
	"strings"

	"tony/internal/api"
)

// maxClasspath is just under the longest variable that Linux passes to a program.
const maxClasspath = 120 << 10

var (
	hadoopHomes = []string{"$HADOOP_COMMON_HOME", "$HADOOP_HDFS_HOME", "$HADOOP_YARN_HOME", "$HADOOP_MAPRED_HOME", "$HADOOP_HOME", "$HADOOP_PREFIX"}
	// jarFolders covers Apache's layout, and in its last two the distributions' packages.
	jarFolders = []string{
		"share/hadoop/common/lib", "share/hadoop/common", "share/hadoop/hdfs/lib", "share/hadoop/hdfs",
		"share/hadoop/mapreduce", "share/hadoop/yarn/lib", "share/hadoop/yarn", "lib", ".",
	}
	yarnSyntax = strings.NewReplacer("{{", "${", "}}", "}", "<CPS>", ":")
)

// hadoopClasspath stands in for "hadoop classpath --glob", which starts a JVM. It names each jar,
// since libhdfs before Hadoop 3 expands no wildcard. It is empty on a node without Hadoop.
func hadoopClasspath(env environment, dir string, ticket api.Ticket) string {
	entries := ticket.Classpath
	if len(entries) == 0 {
		for _, home := range hadoopHomes {
			for _, folder := range jarFolders {
				entries = append(entries, home+"/"+folder+"/*")
			}
		}
		if ticket.Storage.Hadoop != nil {
			entries = append(entries, ticket.Storage.Hadoop.Classpath...)
		}
	}
	entries = existing(env, dir, "$HADOOP_CONF_DIR:"+strings.Join(entries, ":")+":$HADOOP_CLASSPATH")
	if !strings.Contains(strings.Join(expandWildcards(entries), ":"), ".jar") {
		return ""
	}
	// The working directory has the client's site files, and the jars of --hdfs_classpath.
	entries = append(entries, dir, dir+"/*")
	expanded := strings.Join(expandWildcards(entries), ":")
	if _, skip := env["SKIP_HADOOP_PATH"]; skip || len(expanded) > maxClasspath {
		return strings.Join(entries, ":")
	}
	return expanded
}

// existing expands the variables in a class path, and keeps each entry that is there, once.
func existing(env environment, dir, classpath string) (entries []string) {
	const unset = "\x00" // no file has this in its name
	seen := map[string]bool{}
	for entry := range strings.SplitSeq(os.Expand(yarnSyntax.Replace(classpath), func(name string) string {
		if name == "PWD" {
			return dir
		} else if env[name] == "" {
			return unset
		}
		return env[name]
	}), ":") {
		if entry = filepath.Clean(entry); !filepath.IsAbs(entry) {
			entry = filepath.Join(dir, entry)
		}
		if _, err := os.Stat(strings.TrimSuffix(entry, "*")); err == nil && !seen[entry] && entry != dir {
			entries, seen[entry] = append(entries, entry), true
		}
	}
	return entries
}

func expandWildcards(entries []string) (expanded []string) {
	for _, entry := range entries {
		folder, wild := strings.CutSuffix(entry, "*")
		if !wild {
			expanded = append(expanded, entry)
			continue
		}
		files, _ := os.ReadDir(folder) // one that cannot be read has no jars for us
		for _, file := range files {
			if strings.EqualFold(filepath.Ext(file.Name()), ".jar") {
				expanded = append(expanded, filepath.Join(folder, file.Name()))
			}
		}
	}
	return expanded
}
