package crowd

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"tony/conf"
	"tony/internal/api"
	"tony/internal/framework"
	"tony/internal/link"
	"tony/internal/stage"
)

const (
	jobID = "application_1700000000000_0001"
	user  = "crowd"
	// siteSettings is about how many a managed cluster has in each of its files.
	siteSettings = 100
)

// writePlan stages a job as the client would, with dir for the cluster's file system and configuration.
func writePlan(dir, resourceManager string, options Options) (plan api.Plan, err error) {
	files, err := writeSite(dir, resourceManager)
	if err != nil {
		return plan, err
	}
	plan = api.Plan{
		ID: jobID, User: user, Secret: link.NewSecret(), Attached: true,
		Dir: "file://" + jobDir(dir), History: "file://" + filepath.Join(dir, "history"), Files: map[string][]api.File{},
	}
	if plan.Hadoop, err = conf.LoadHadoop(dir); err != nil {
		return plan, err
	}
	request := conf.Request{SkipJobFile: true, Command: []string{"python", "train.py"}, Settings: append([]conf.Property{
		{Name: "tony.application.framework", Value: conf.PyTorch}, {Name: "tony.am.retry-count", Value: "1"},
		{Name: "tony.worker.instances", Value: strconv.Itoa(options.Tasks)}, {Name: "tony.worker.gpus", Value: "1"},
	}, options.Settings...)}
	if plan.Job, err = conf.Load(plan.Hadoop, request); err != nil {
		return plan, err
	}
	for _, name := range []string{api.BinaryName, api.SourcesName, api.PythonEnvName} {
		file := api.File{Name: name, URI: "hdfs://cluster/user/crowd/.tony/cache/" + rand.Text() + rand.Text(), Size: 1 << 20, Modified: time.Now(), Cached: true}
		plan.Files["worker"] = append(plan.Files["worker"], file)
	}
	files[api.FinalConfName] = plan.Job.FinalXML()
	if plan.Bundle, err = stage.Bundle(files); err != nil {
		return plan, err
	}
	data, err := json.Marshal(plan)
	return plan, errors.Join(err, framework.Check(plan.Job), os.MkdirAll(jobDir(dir), 0o700), os.WriteFile(filepath.Join(jobDir(dir), api.PlanFile), data, 0o600))
}

func jobDir(dir string) string { return filepath.Join(dir, "user", user, ".tony", "jobs", jobID) }

// writeSite pads the files with text that does not compress, since every ticket carries them.
func writeSite(dir, resourceManager string) (map[string][]byte, error) {
	files := map[string][]byte{}
	for name, properties := range map[string][]conf.Property{
		"core-site.xml": {{Name: "fs.defaultFS", Value: "file:///"}, {Name: "tony.history.location", Value: filepath.Join(dir, "history")}},
		"hdfs-site.xml": {{Name: "dfs.user.home.dir.prefix", Value: filepath.Join(dir, "user")}},
		"yarn-site.xml": {{Name: "yarn.resourcemanager.address", Value: resourceManager}, {Name: "yarn.resourcemanager.scheduler.address", Value: resourceManager}},
	} {
		for i := range siteSettings {
			properties = append(properties, conf.Property{Name: fmt.Sprintf("%.4s.setting.%d", name, i), Value: rand.Text()})
		}
		files[name] = conf.MarshalXML(properties)
		if err := os.WriteFile(filepath.Join(dir, name), files[name], 0o600); err != nil {
			return nil, err
		}
	}
	return files, nil
}
