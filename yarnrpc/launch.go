package yarnrpc

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"tony/conf"
	"tony/internal/pb"
)

// Launch tells a NodeManager what to run in a container.
type Launch struct {
	// Command is parsed by the shell twice, after YARN has replaced <LOG_DIR> and deleted every
	// "}}". Keep it fixed, and pass data in Files or Credentials.
	Command string
	// Environment reaches the launch script unescaped, like Command.
	Environment map[string]string
	Files       []File
	// Credentials is a Hadoop token file, which the container finds at $HADOOP_TOKEN_FILE_LOCATION.
	Credentials []byte
	// Viewers may see the application and its logs, beside its owner, on a cluster that checks.
	Viewers conf.ACL
}

// File is downloaded before a container starts, and linked into its working directory.
type File struct {
	// Name is the link's path within the working directory.
	Name string
	// URI is written as Hadoop writes a path, with no escapes.
	URI  string
	Size int64
	// Modified must equal the file's modification time, or the container fails.
	Modified time.Time
	// Archive has the node unpack the file, by the extension in URI.
	Archive bool
	// Cached lets the node keep the file for the same user's later applications.
	Cached bool
}

func (l Launch) proto() (*pb.ContainerLaunchContext, error) {
	p := &pb.ContainerLaunchContext{Command: []string{l.Command}, Tokens: l.Credentials}
	p.Application_ACLs = []*pb.ApplicationACLMap{{AccessType: pb.ApplicationAccessType_APPACCESS_VIEW_APP.Enum(), Acl: new(l.Viewers.String())}}
	for name, value := range l.Environment {
		p.Environment = append(p.Environment, &pb.StringStringMap{Key: &name, Value: &value})
	}
	for _, f := range l.Files {
		resource, err := f.proto()
		if err != nil {
			return nil, fmt.Errorf("file %s: %w", f.Name, err)
		}
		p.LocalResources = append(p.LocalResources, &pb.StringLocalResourceMap{Key: &f.Name, Value: resource})
	}
	return p, nil
}

func (f File) proto() (*pb.LocalResource, error) {
	if strings.ContainsAny(f.Name, "\"$`\\\n") {
		return nil, errors.New("YARN's launch script would interpret the name")
	}
	scheme, authority, path := conf.SplitURI(f.URI)
	// Hadoop turns an unset port into ":0", which breaks a nameservice.
	location := &pb.URL{Scheme: &scheme, File: &path, Port: new(int32(-1))}
	server := url.URL{Host: authority}
	if authority != "" {
		location.Host = new(server.Hostname())
	}
	if port, err := strconv.ParseUint(server.Port(), 10, 16); err == nil {
		location.Port = new(int32(port))
	}
	kind, visibility := pb.LocalResourceType_FILE, pb.LocalResourceVisibility_APPLICATION
	if f.Archive {
		kind = pb.LocalResourceType_ARCHIVE
	}
	if f.Cached {
		visibility = pb.LocalResourceVisibility_PRIVATE
	}
	return &pb.LocalResource{Resource: location, Size: &f.Size, Timestamp: new(f.Modified.UnixMilli()), Type: &kind, Visibility: &visibility}, nil
}
