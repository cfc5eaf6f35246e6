// Package api defines the messages between the client, the application master and the executors.
// It does no I/O.
package api

import (
	"time"

	"tony/conf"
)

// Names within a container's working directory.
const (
	BinaryName  = ".tony/tony"
	PlanName    = ".tony/job.json"
	SourcesName = ".tony/sources"
	// PythonEnvName is the environment as the node unpacked it. The executor makes conf.PythonEnvDir of it.
	PythonEnvName = ".tony/venv"
	FinalConfName = "tony-final.xml"
	// ManifestsName is a zip file of the input's shares, if the role has an input.
	ManifestsName = ".tony/manifests.zip"
)

// KeytabAlias names the job's keytab among the secrets of the master's credentials.
const KeytabAlias = "tony.keytab"

// PlanAlias names the Plan among those secrets, if it travels there in place of PlanName. Tasks do not get it.
const PlanAlias = "tony.plan"

// NodesTokenAlias names, in the master's credentials, the token with which it lists the cluster's nodes. Tasks do not get it.
const NodesTokenAlias = "tony.nodes"

// TimeFormat is how messages give a time.
const TimeFormat = time.DateTime + " MST"

// PlanFile is the plan's name within the job's folder.
const PlanFile = "job.json"

// Plan is all that the master needs to run a job. It holds secrets, so only its owner may read it.
type Plan struct {
	ID   string
	User string
	Job  conf.Job
	// Hadoop is nil for a local job.
	Hadoop *conf.Hadoop
	// Secret is the root of the master's TLS key and of every token.
	Secret []byte
	// Dir is the URI of the job's folder, and History that of the history's root.
	Dir     string
	History string
	// Files lists what each role's containers download.
	Files map[string][]File
	// Bundle goes into each Ticket. Output is the URI under which tasks' results go, or empty.
	Bundle []byte
	Output string
	// Origin is as in Storage.
	Origin string
	// FileSystems lists the URIs of those that the job has tokens for.
	FileSystems []string
	// Lender is set if the job borrows another's containers.
	Lender *Lender `json:",omitempty"`
	// Attached says that a client is about to watch, so output is forwarded from the start.
	Attached bool
}

// Staged returns the URI of what to remove when the job has ended. A local job's folder also holds
// its record and its logs, so only the plan goes.
func (p Plan) Staged() string {
	if p.Hadoop == nil {
		return p.Dir + "/" + PlanFile
	}
	return p.Dir
}

// MasterExpiry is how long the cluster waits for a silent master. Where it does not say, that is YARN's default.
func (p Plan) MasterExpiry() time.Duration {
	if p.Hadoop == nil || p.Hadoop.MasterExpiry == 0 {
		return 10 * time.Minute
	}
	return p.Hadoop.MasterExpiry
}

// PortalPage returns the job's address in the portal, or "" if there is no portal.
func (p Plan) PortalPage() string { return PortalPage(p.Job.PortalURL, p.ID) }

// File is a staged file, and the name under which a container sees it.
type File struct {
	Name     string
	URI      string
	Size     int64
	Modified time.Time
	Archive  bool
	// Cached lets nodes keep the file for later jobs.
	Cached bool
}
