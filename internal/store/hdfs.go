package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/colinmarc/hdfs/v2"
	"google.golang.org/protobuf/types/known/emptypb"

	"tony/conf"
	"tony/internal/hadoopauth"
	"tony/internal/ipc"
	"tony/internal/pb"
)

// loneLimit bounds the first call to an address that may not be a NameNode at all.
const loneLimit = 8 * time.Second

type hdfsStore struct {
	ctx context.Context
	rpc *ipc.Client
	// services are the names that a token for this file system may have.
	services []string
	options  hdfs.ClientOptions
	defaults hdfs.ServerDefaults
	kms      kms
	dead     deadNodes
	// names serves all but files. Each of those has a client of its own, and so a fresh key for the DataNodes.
	names *hdfs.Client
}

func (s *Stores) openHDFS(authority string) (_ *hdfsStore, err error) {
	security := s.hadoop.Security
	h := &hdfsStore{ctx: s.ctx, services: []string{"ha-hdfs:" + authority}}
	addresses := s.hadoop.Nameservices[authority]
	if len(addresses) == 0 {
		if addresses = []string{conf.WithPort(authority, conf.NameNodePort)}; security.Kerberos {
			h.services = hadoopauth.Services(security, addresses[0])
		}
	}
	var token *hadoopauth.Token
	if security.Kerberos {
		token = s.identity.Credentials.Find(hadoopauth.HDFSToken, h.services...)
	}
	h.rpc = ipc.NewClient(ipc.Service{
		Name: "NameNode", Protocol: "org.apache.hadoop.hdfs.protocol.ClientProtocol",
		Addresses: addresses, Security: security, Principal: security.NameNode, Patience: s.patience,
	}, s.identity, token)
	h.options = hdfs.ClientOptions{
		Addresses: []string{authority}, User: "unused", UseDatanodeHostname: s.hadoop.UseDatanodeHostname, DatanodeDialFunc: dialDataNode,
	}
	h.dead.byHostname = s.hadoop.UseDatanodeHostname
	if h.defaults, err = h.fetchDefaults(); err != nil {
		h.rpc.Close()
		return nil, s.withNameservices(err, authority)
	}
	switch {
	case h.defaults.EncryptDataTransfer:
		h.options.DataTransferProtection = hdfs.DataTransferProtectionPrivacy
	case !h.rpc.Unsecured():
		h.options.DataTransferProtection, h.options.SkipSaslForPrivilegedDatanodePorts = string(security.DataTransfer), true
	}
	h.kms = kms{ctx: s.ctx, uri: cmp.Or(h.defaults.KeyProviderURI, security.KeyProvider), security: security, identity: s.identity, patience: s.patience.Lone}
	h.names, _, err = h.newClient(s.ctx)
	return h, err
}

// withNameservices helps with a name that is neither a nameservice nor a host.
func (s *Stores) withNameservices(err error, authority string) error {
	if !strings.Contains(err.Error(), "lookup "+authority) {
		return err
	}
	return fmt.Errorf("hdfs://%s is neither a host nor one of the HA nameservices in %s: %s; correct the name, or hdfs-site.xml, or write the NameNode's host:port",
		authority, s.hadoop.Dir, cmp.Or(strings.Join(slices.Sorted(maps.Keys(s.hadoop.Nameservices)), ", "), "there is none"))
}

func (h *hdfsStore) newClient(ctx context.Context) (*hdfs.Client, *relay, error) {
	r, options := &relay{ctx: ctx, rpc: h.rpc, dead: &h.dead}, h.options
	options.NamenodeDialFunc = func(context.Context, string, string) (net.Conn, error) { return r, nil }
	client, err := hdfs.NewClient(options)
	return client, r, err
}

func (h *hdfsStore) fetchDefaults() (hdfs.ServerDefaults, error) {
	ctx, cancel := h.ctx, func() {}
	if len(h.rpc.Addresses) == 1 && h.rpc.Patience.Lone == 0 && !h.rpc.Security.Kerberos {
		ctx, cancel = context.WithTimeout(ctx, loneLimit)
	}
	defer cancel()
	client, _, err := h.newClient(ctx)
	if err != nil {
		return hdfs.ServerDefaults{}, err
	}
	defer client.Close()
	defaults, err := client.ServerDefaults()
	return defaults, explain(err)
}

func (h *hdfsStore) Stat(name string) (fs.FileInfo, error) {
	info, err := h.names.Stat(name)
	return info, explain(err)
}

func (h *hdfsStore) ReadDir(name string) ([]fs.DirEntry, error) {
	infos, err := h.names.ReadDir(name)
	entries := make([]fs.DirEntry, len(infos))
	for i, info := range infos {
		entries[i] = fs.FileInfoToDirEntry(info)
	}
	// The NameNode compares signed bytes, which puts é before a.
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, explain(err)
}

func (h *hdfsStore) MkdirAll(name string, perm fs.FileMode) error {
	return explain(h.names.MkdirAll(name, perm))
}

func (h *hdfsStore) Rename(from, to string) error { return explain(h.names.Rename(from, to)) }
func (h *hdfsStore) RemoveAll(name string) error  { return explain(h.names.RemoveAll(name)) }

func (h *hdfsStore) Close() error {
	defer h.rpc.Close()
	return h.names.Close()
}

func (h *hdfsStore) checkWritable(folder Path) error {
	request := &pb.CheckAccessRequest{Path: new(folder.Nearest().Name), Mode: pb.AclEntry_WRITE_EXECUTE.Enum()}
	if remote, ok := errors.AsType[*ipc.RemoteError](h.rpc.Call(h.ctx, "checkAccess", request, &emptypb.Empty{})); ok && remote.Class == "AccessControlException" {
		return errors.New(remote.Message)
	}
	return nil
}

// Encrypted reports whether the content of a file goes encrypted between here and its DataNodes.
func (p Path) Encrypted() bool {
	h, ok := p.Store.(*hdfsStore)
	return ok && h.options.DataTransferProtection == hdfs.DataTransferProtectionPrivacy
}

// explain gives a Java exception's message, where the library gives only its class.
func explain(err error) error {
	remote, ok := errors.AsType[interface {
		error
		hdfs.Error
	}](err)
	switch {
	case !ok:
		return err
	case remote.Exception() == ourFailure:
		return errors.New(remote.Message())
	case strings.Contains(remote.Exception(), "Quota") && strings.HasSuffix(remote.Exception(), "ExceededException"):
		return fmt.Errorf("HDFS has no room: %w", quotaError(remote.Message()))
	}
	return fmt.Errorf("HDFS refused %s: %s", remote.Method(), remote.Message())
}

// explainOutage adds the remedy when no NameNode was ready.
func explainOutage(err error) error {
	switch {
	case !errors.Is(err, ipc.ErrUnavailable):
		return err
	case strings.Contains(err.Error(), "in safe mode"):
		return fmt.Errorf("HDFS is in safe mode (%w); wait for it to leave that, or ask an administrator: hdfs dfsadmin -safemode get", err)
	case ipc.IsBusy(err):
		return fmt.Errorf("the NameNode is %w; try again in a while", err)
	case ipc.IsStandby(err):
		return fmt.Errorf("no NameNode is active (%w); name the nameservice and not one host, check that dfs.ha.namenodes lists them all, and see hdfs haadmin -getAllServiceState", err)
	}
	return fmt.Errorf("cannot reach the NameNode (%w); check that it is running, and its address in the path or in fs.defaultFS", err)
}

// RecoverLease has the NameNode close a file whose writer has died, which it does by itself only after
// twenty minutes or more. Until then, a file whose DataNodes have restarted cannot be read. It takes a few seconds to have effect.
func (p Path) RecoverLease() error {
	h, ok := p.Store.(*hdfsStore)
	if !ok {
		return nil
	}
	_, err := h.names.RecoverLease(p.Name)
	return explain(err)
}
