package ipc

import (
	"errors"
	"fmt"
	"io"

	"tony/internal/hadoopauth"
	"tony/yarnrpc/internal/pb"
)

const (
	ipcVersion    = 9
	authNone      = 0x00
	authSASL      = 0xDF
	saslCallID    = -33
	contextCallID = -3
)

var errAuthentication = errors.New("authentication failed")

// handshake opens a connection. The server acknowledges only the SASL part; if it dislikes the
// rest, it says so in answer to the first call.
func (c *Client) handshake(conn io.ReadWriter) error {
	auth := byte(authNone)
	if c.identity.Token != nil {
		auth = authSASL
	}
	if _, err := conn.Write([]byte{'h', 'r', 'p', 'c', ipcVersion, 0, auth}); err != nil {
		return err
	}
	context := &pb.IpcConnectionContext{Protocol: &c.protocol}
	if c.identity.Token == nil {
		context.UserInfo = &pb.UserInformation{EffectiveUser: &c.identity.User}
	} else if err := c.presentToken(conn); err != nil {
		return err
	}
	return writeFrame(conn, c.header(contextCallID), context)
}

func (c *Client) presentToken(conn io.ReadWriter) error {
	offers, err := c.exchangeSASL(conn, &pb.RpcSasl{State: pb.RpcSasl_NEGOTIATE.Enum()})
	if err != nil {
		return err
	}
	var offered []string
	for _, offer := range offers.GetAuths() {
		if offer.GetMethod() == "TOKEN" && offer.GetMechanism() == "DIGEST-MD5" {
			return c.answerDigest(conn, offer)
		}
		offered = append(offered, offer.GetMethod()+"/"+offer.GetMechanism())
	}
	return fmt.Errorf("%w: the server offers %v, and a token needs TOKEN/DIGEST-MD5", errAuthentication, offered)
}

func (c *Client) answerDigest(conn io.ReadWriter, offer *pb.RpcSasl_SaslAuth) error {
	digest, err := hadoopauth.AnswerChallenge(offer.GetChallenge(), *c.identity.Token, offer.GetProtocol()+"/"+offer.GetServerId())
	if err != nil {
		return fmt.Errorf("%w: %w", errAuthentication, err)
	}
	offer.Challenge = nil
	final, err := c.exchangeSASL(conn, &pb.RpcSasl{
		State: pb.RpcSasl_INITIATE.Enum(),
		Token: digest.Response,
		Auths: []*pb.RpcSasl_SaslAuth{offer},
	})
	if err != nil {
		return err
	}
	if err := digest.Verify(final.GetToken()); err != nil {
		return fmt.Errorf("%w: %w", errAuthentication, err)
	}
	return nil
}

func (c *Client) exchangeSASL(conn io.ReadWriter, message *pb.RpcSasl) (*pb.RpcSasl, error) {
	if err := writeFrame(conn, c.header(saslCallID), message); err != nil {
		return nil, err
	}
	reply := &pb.RpcSasl{}
	return reply, readReply(conn, saslCallID, reply)
}
