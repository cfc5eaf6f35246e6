package store

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math/bits"
	"net/http"
	"net/url"
	"strings"
	"time"

	"tony/conf"
	"tony/internal/hadoopauth"
	"tony/internal/lazyregexp"
	"tony/internal/pb"
	"tony/internal/watch"
)

// kms is the key server of a file system's encryption zones.
type kms struct {
	ctx context.Context
	// uri is as in kms://https@host1;host2:9600/kms, or empty if there is none.
	uri      string
	security conf.Security
	identity hadoopauth.Identity
	patience time.Duration
}

var kmsURI = lazyregexp.New(`^kms://(https?)@([^:/]+)(:\d+)?(/.*)?$`)

// replicas lists the servers that the URI names, if it is a KMS's.
func (k kms) replicas() (replicas []kmsReplica) {
	match := kmsURI.FindStringSubmatch(k.uri)
	if match == nil {
		return nil
	}
	for host := range strings.SplitSeq(match[2], ";") {
		address := host + match[3]
		replicas = append(replicas, kmsReplica{address, match[1] + "://" + address + strings.TrimSuffix(match[4], "/") + "/v1/"})
	}
	return replicas
}

type kmsReplica struct{ address, url string }

// services returns the names that a token for this KMS may have. It looks each replica up.
func (k kms) services() []string {
	services := []string{k.uri}
	for _, replica := range k.replicas() {
		services = append(services, hadoopauth.Services(k.security, replica.address)[0])
	}
	return services
}

// call tries each replica until one answers.
func (k kms) call(call hadoopauth.WebCall, reply any) error {
	replicas := k.replicas()
	err, path := fmt.Errorf("the key provider is %q, and tony needs a kms:// address in hadoop.security.key.provider.path", k.uri), call.URL
	for began := time.Now(); ; {
		for _, replica := range replicas {
			call.URL = replica.url + path
			if err = k.identity.CallWeb(k.ctx, call, reply); !errors.Is(err, hadoopauth.ErrNoAnswer) {
				return err
			}
		}
		if len(replicas) == 0 || time.Since(began) >= k.patience || watch.Sleep(k.ctx, time.Second) != nil {
			return err
		}
	}
}

func (k kms) held(tokens hadoopauth.Credentials) *hadoopauth.Token {
	if tokens.Find(hadoopauth.KMSToken) == nil {
		return nil
	}
	return tokens.Find(hadoopauth.KMSToken, k.services()...)
}

func (k kms) issue(renewer string) ([]hadoopauth.Token, error) {
	var reply struct{ Token struct{ URLString string } }
	if err := k.call(hadoopauth.WebCall{Method: http.MethodGet, Query: url.Values{"op": {"GETDELEGATIONTOKEN"}, "renewer": {renewer}}}, &reply); err != nil {
		return nil, fmt.Errorf("the KMS gave no token: %w", err)
	}
	token, err := hadoopauth.ParseURLString(reply.Token.URLString)
	// Before 3.2, Hadoop knows a token only by a replica's address. A ResourceManager renews such a
	// one at the KMS that its own files name, so it would refuse one for any other.
	services := []string{k.uri}
	if k.uri == k.security.KeyProvider {
		services = k.services()
	}
	var copies []hadoopauth.Token
	for _, token.Service = range services {
		copies = append(copies, token)
	}
	return copies, err
}

func (k kms) renew(token hadoopauth.Token) (time.Time, error) {
	var reply struct{ Long int64 }
	err := k.call(hadoopauth.WebCall{Method: http.MethodPut, Query: url.Values{"op": {"RENEWDELEGATIONTOKEN"}, "token": {token.URLString()}}}, &reply)
	return time.UnixMilli(reply.Long), err
}

// fileKey has the KMS decrypt the key of a file in an encryption zone. For any other it returns nil.
func (k kms) fileKey(info *pb.FileEncryptionInfo) (*fileKey, error) {
	if info == nil {
		return nil, nil
	}
	if info.GetSuite() != pb.CipherSuite_AES_CTR_NOPADDING || len(info.GetIv()) != aes.BlockSize {
		return nil, errors.New("it is in an encryption zone whose cipher is not AES; use a folder outside that zone")
	}
	encode := base64.RawURLEncoding.EncodeToString
	body, _ := json.Marshal(map[string]string{"name": info.GetKeyName(), "iv": encode(info.GetIv()), "material": encode(info.GetKey())}) // strings always encode
	var reply struct{ Material string }
	err := k.call(hadoopauth.WebCall{
		Method: http.MethodPost, URL: "keyversion/" + url.PathEscape(info.GetEzKeyVersionName()) + "/_eek", Query: url.Values{"eek_op": {"decrypt"}},
		Body: body, Token: k.held(k.identity.Credentials),
	}, &reply)
	if err != nil {
		return nil, fmt.Errorf("it is in an encryption zone, and the KMS did not give its key: %w; ask an administrator for the use of the key %s, or use a folder outside the zone", err, info.GetKeyName())
	}
	material, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(reply.Material, "="))
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(material)
	return &fileKey{block, info.GetIv()}, err
}

// fileKey encrypts a file in counter mode.
type fileKey struct {
	block cipher.Block
	iv    []byte
}

func (k *fileKey) streamAt(offset int64) cipher.Stream {
	low, carry := bits.Add64(binary.BigEndian.Uint64(k.iv[8:]), uint64(offset/aes.BlockSize), 0)
	counter := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, binary.BigEndian.Uint64(k.iv)+carry), low)
	stream, skipped := cipher.NewCTR(k.block, counter), make([]byte, offset%aes.BlockSize)
	stream.XORKeyStream(skipped, skipped)
	return stream
}
