package client

import (
	"encoding/base64"
	"encoding/json"
	"fmt"

	"github.com/dustin/go-humanize"

	"tony/conf"
	"tony/internal/api"
)

const (
	// maxTicketBytes bounds what the master sends to a node for each container, and is the most that an executor reads, or Hadoop 2 takes in a call.
	maxTicketBytes = 64 << 20
	// maxPlanBytes bounds what the master reads at its start, as do status, logs and kill.
	maxPlanBytes = 256 << 20
	// fileBytes is what a file takes in a plan beside its name and URI. One that is not staged yet gets as much again for those.
	fileBytes = 128
)

// checkLimits refuses a job that is too large to launch. It needs every input to have been found, and the master's final size.
func (s *Submission) checkLimits(bundle []byte) error {
	s.warn(s.Job.MasterWarning())
	return checkSizes(api.Plan{Job: s.Job, Hadoop: s.cluster.hadoop, Bundle: bundle}, s.inputs)
}

// checkSizes takes a plan without its files, which are not staged yet.
func checkSizes(plan api.Plan, ins *inputs) error {
	job, bundle := plan.Job, base64.StdEncoding.EncodedLen(len(plan.Bundle))
	plan.Bundle = nil
	shared, err := json.Marshal([]any{plan.Hadoop, job.ContainerEnv, job.Classpath})
	if err != nil {
		return err
	}
	written, err := json.Marshal(plan)
	if err != nil {
		return err
	}
	planBytes := len(written) + bundle
	for _, role := range job.Roles {
		count, bytes := ins.weigh(role.Name)
		if count > conf.MaxFiles {
			return fmt.Errorf("each container of %s would download %d files, and the limit is %d; pack them into an archive, and add #archive to its name", role.Name, count, conf.MaxFiles)
		}
		ticket := len(shared) + bundle
		if planBytes += bytes; role.LendMB > 0 || len(job.Lodgers(role.Name)) > 0 {
			ticket += bytes // a host is told its own files
		}
		if ticket > maxTicketBytes {
			return fmt.Errorf("each container of %s would carry %s of settings, and the limit is %s; ship large values as files, and shorten the job's and Hadoop's XML files",
				role.Name, humanize.IBytes(uint64(ticket)), humanize.IBytes(maxTicketBytes))
		}
	}
	if planBytes > maxPlanBytes {
		return fmt.Errorf("the job's plan, which lists each role's files, would take %s, and the limit is %s; pack the files into an archive, or use fewer roles",
			humanize.IBytes(uint64(planBytes)), humanize.IBytes(maxPlanBytes))
	}
	return nil
}

// weigh counts the files that the user gives a role, and about how many bytes they take in a plan.
func (ins *inputs) weigh(role string) (count, bytes int) {
	for _, in := range ins.byRole[role] {
		if in == ins.binary {
			continue
		}
		if in.item != nil {
			count, bytes = count+1, bytes+2*fileBytes
			continue
		}
		for _, file := range in.files {
			count, bytes = count+1, bytes+fileBytes+len(file.Name)+len(file.URI)
		}
	}
	return count, bytes
}
