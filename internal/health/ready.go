package health

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/shoal/shoal/internal/remote"
)

// Connect is ConnectWith the environment's password.
func Connect(address string) *redis.Client { return ConnectWith(address, os.Getenv("SHOAL_PASSWORD")) }

// ConnectWith returns a client that fails fast.
func ConnectWith(address, password string) *redis.Client {
	return remote.Server{Address: address, Password: password}.Connect()
}

// Check returns why the node is not ready, or nil.
func Check(ctx context.Context, client *redis.Client) error {
	return check(ctx, client, "cluster_ready")
}

// CheckNode is Check without regard to other shards and the voters.
func CheckNode(ctx context.Context, client *redis.Client) error {
	return check(ctx, client, "cluster_my_ready")
}

func check(ctx context.Context, client *redis.Client, field string) error {
	if err := client.Ping(ctx).Err(); err != nil {
		return err
	}
	info, err := client.ClusterInfo(ctx).Result()
	if redis.HasErrorPrefix(err, "This instance has cluster support disabled") {
		return nil
	}
	if err != nil {
		return err
	}
	fields := remote.ParseInfo(info)
	switch state, isShoal := fields[field]; {
	case !isShoal && fields["cluster_state"] != "ok":
		return errors.New("the cluster is down")
	case isShoal && state != "yes":
		return errors.New(strings.TrimPrefix(state, "no, "))
	}
	return nil
}
