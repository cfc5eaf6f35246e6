package conf

import (
	"cmp"
	"path"
	"strings"
)

// readHadoopDistribution returns the Hadoop that the job brings along, if any, and the class path
// that replaces the cluster's.
func readHadoopDistribution(v *values) (archive []Resource, classpath []string) {
	const mapredKey, locationKey = "tony.application.mapred-conf-path", "tony.application.hadoop.location"
	mapred := &values{config: &Config{}}
	if file := v.text(mapredKey); file != "" {
		if err := mapred.config.AddFile(localPath(file)); err != nil {
			v.reject(mapredKey, err.Error()+"; name a Hadoop XML file on this machine")
		}
	}
	classpath = splitList(cmp.Or(v.text("tony.application.hadoop.classpath"), mapred.text("mapreduce.application.classpath")))
	location := cmp.Or(v.text(locationKey), mapred.text("mapreduce.application.framework.path"))
	if v.fail(mapred.err); location == "" {
		return nil, classpath
	}
	source, alias, _ := strings.Cut(location, "#")
	r := Resource{Source: source, Name: cmp.Or(alias, path.Base(source)), Archive: true, Remote: true}
	if err := CheckResourceName(r.Name); err != nil {
		v.reject(locationKey, "write URI#NAME, with a plain name")
	}
	return []Resource{r}, classpath
}

// localPath takes the scheme off a file: URI.
func localPath(location string) string {
	if scheme, _, name := SplitURI(location); scheme == "file" {
		return name
	}
	return location
}
