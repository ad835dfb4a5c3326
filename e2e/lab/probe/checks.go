package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/colinmarc/hdfs/v2"
	_ "github.com/go-sql-driver/mysql" // The driver for sql.Open.
	"github.com/segmentio/kafka-go"
	"github.com/tidwall/gjson"

	"github.com/thermocline/thermocline/internal/lab"
)

const topicPartitions = 3

func portIsFree(_ context.Context, address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	return listener.Close()
}

func getOK(ctx context.Context, url string) error {
	_, err := get(ctx, url)
	return err
}

func get(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, errors.New(response.Status)
	}
	return io.ReadAll(response.Body)
}

// trinoHasStarted runs no query, which would put an event in Kafka.
func trinoHasStarted(ctx context.Context, url string) error {
	info, err := get(ctx, url+"/v1/info")
	if err == nil && gjson.GetBytes(info, "starting").Type != gjson.False {
		return errors.New("still starting")
	}
	return err
}

func ensureSchema(ctx context.Context, trinoURL string) error {
	_, err := lab.Execute(ctx, trinoURL, "CREATE SCHEMA IF NOT EXISTS hive.lab WITH (location = 's3://lake/lab.db')")
	return err
}

func logInToMySQL(ctx context.Context, dsn string) error {
	db, err := sql.Open("mysql", dsn)
	if err != nil {
		return err
	}
	return errors.Join(db.PingContext(ctx), db.Close())
}

// ensureTopic takes HOST:PORT/TOPIC, and succeeds once every partition has a
// leader that answers.
func ensureTopic(ctx context.Context, target string) error {
	broker, topic, _ := strings.Cut(target, "/")
	client := kafka.Client{Addr: kafka.TCP(broker)}
	created, err := client.CreateTopics(ctx, &kafka.CreateTopicsRequest{
		Topics: []kafka.TopicConfig{{Topic: topic, NumPartitions: topicPartitions, ReplicationFactor: 1}},
	})
	if err != nil {
		return err
	}
	if err := created.Errors[topic]; err != nil && !errors.Is(err, kafka.TopicAlreadyExists) {
		return err
	}
	for partition := range topicPartitions {
		leader, err := kafka.DialLeader(ctx, "tcp", broker, topic, partition)
		if err != nil {
			return err
		}
		_, err = leader.ReadLastOffset()
		if err := errors.Join(err, leader.Close()); err != nil {
			return err
		}
	}
	return nil
}

// writeToHDFS succeeds only out of safe mode, and with a DataNode registered.
func writeToHDFS(_ context.Context, address string) (err error) {
	client, err := hdfs.NewClient(hdfs.ClientOptions{Addresses: []string{address}, User: "lab"})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, client.Close()) }()
	name := fmt.Sprintf("/.probe-%d", os.Getpid())
	file, err := client.Create(name)
	if err != nil {
		return err
	}
	_, err = file.Write([]byte("probe"))
	// The DataNode has the block by then; only its report to the NameNode is late.
	if closeErr := file.Close(); !hdfs.IsErrReplicating(closeErr) {
		err = errors.Join(err, closeErr)
	}
	return errors.Join(err, client.Remove(name))
}

// readNotificationID makes a call that reaches the metastore's database. The
// method declares no exceptions, so any failure comes as Thrift's own.
func readNotificationID(ctx context.Context, address string) error {
	socket := thrift.NewTSocketConf(address, nil)
	if err := socket.Open(); err != nil {
		return err
	}
	protocol := thrift.NewTBinaryProtocolConf(socket, nil)
	_, err := thrift.NewTStandardClient(protocol, protocol).Call(ctx, "get_current_notificationEventId", noFields{}, noFields{})
	return errors.Join(err, socket.Close())
}

// noFields is a Thrift struct that writes nothing and ignores what it reads.
type noFields struct{}

func (noFields) Write(ctx context.Context, out thrift.TProtocol) error {
	return out.WriteFieldStop(ctx)
}

func (noFields) Read(ctx context.Context, in thrift.TProtocol) error {
	return in.Skip(ctx, thrift.STRUCT)
}
