package importer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/rdb"
	"github.com/shoal/shoal/internal/remote"
	"github.com/shoal/shoal/internal/sleep"
)

// target is the Shoal node or cluster that is being filled. It is safe for concurrent use.
type target struct {
	*deployment
	routes atomic.Pointer[routes]
	// shared is set if it had keys before the import.
	shared bool
	// evicted is how many keys its primaries had evicted by then.
	evicted int64

	mu        sync.Mutex
	databases int // how many it is known to have
	// libraries has the sources of the functions that it had before the import.
	libraries []string
}

type routes struct {
	parts  []part
	owners [hashslot.Count]uint16
}

func openTarget(ctx context.Context, server remote.Server) (*target, error) {
	d, err := discover(ctx, server)
	if err != nil {
		return nil, err
	}
	if d.info["shoal_version"] == "" {
		return nil, fmt.Errorf("%s is not a Shoal node", server)
	}
	if !d.clustered && d.info["role"] != "master" {
		return nil, fmt.Errorf("%s is a replica", server)
	}
	t := &target{deployment: d, databases: 1}
	if err := t.loadRoutes(ctx); err != nil {
		return nil, err
	}
	keys, evicted, err := t.counts(ctx)
	if t.shared, t.evicted = keys > 0, evicted; err != nil {
		return nil, err
	}
	client := t.At(t.routes.Load().parts[0].address).Connect()
	defer client.Close()
	payload, err := client.FunctionDump(ctx).Result()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", server, err)
	}
	t.libraries, err = rdb.OpenLibraries([]byte(payload))
	return t, err
}

func (t *target) loadRoutes(ctx context.Context) error {
	parts, err := t.layout(ctx)
	if err != nil {
		return err
	}
	next, served := &routes{parts: parts}, 0
	for i := range parts {
		for slot := range hashslot.Count {
			if parts[i].slots.Has(slot) {
				next.owners[slot] = uint16(i)
				served++
			}
		}
	}
	if served < hashslot.Count {
		return fmt.Errorf("the cluster of %s serves only %d slots", t.Server, served)
	}
	t.routes.Store(next)
	return nil
}

// refresh keeps the old routes if no node answers.
func (t *target) refresh(ctx context.Context) {
	t.mu.Lock()
	defer t.mu.Unlock()
	_ = t.loadRoutes(ctx)
}

func (t *target) newWriter() *writer { return &writer{target: t, links: map[string]*link{}} }

// onEach runs a job that may be repeated on every primary, and starts over after a failure that may pass.
func (t *target) onEach(ctx context.Context, job func(index int, client *redis.Client) error) error {
	for began := time.Now(); ; t.refresh(ctx) {
		var err error
		for i, p := range t.routes.Load().parts {
			options := t.At(p.address).Options()
			options.ReadTimeout = patience
			options.OnConnect = func(ctx context.Context, conn *redis.Conn) error {
				return conn.Do(ctx, "CLIENT", "IMPORT-SOURCE", "ON").Err()
			}
			client := redis.NewClient(options)
			err = job(i, client)
			if client.Close(); err != nil {
				if reply, refused := errors.AsType[redis.Error](err); refused {
					err = refusal(reply.Error())
				}
				err = fmt.Errorf("%s: %w", p.address, err)
				break
			}
		}
		demoted := t.clustered && err != nil && strings.Contains(err.Error(), "READONLY ")
		if err == nil || !passes(err) && !demoted || time.Since(began) > patience {
			return err
		}
		if err := sleep.For(ctx, 200*time.Millisecond); err != nil {
			return err
		}
	}
}

func (t *target) counts(ctx context.Context) (total, evicted int64, err error) {
	err = t.onEach(ctx, func(index int, client *redis.Client) error {
		if index == 0 {
			total, evicted = 0, 0
		}
		fields, err := askInfo(ctx, client)
		for _, keys := range fields.keys() {
			total += keys
		}
		evicted += fields.number("evicted_keys")
		return err
	})
	return total, evicted, err
}

// checkDB makes sure that the target has a database.
func (t *target) checkDB(ctx context.Context, db int) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if db < t.databases {
		return nil
	}
	if t.clustered {
		return fmt.Errorf("the source uses database %d, and a cluster has only database 0; --db picks the one to import", db)
	}
	conn, err := dial(ctx, t.Server, []string{"SELECT", strconv.Itoa(db)})
	if err != nil {
		return fmt.Errorf("the source uses database %d, which the target must have too: %w", db, err)
	}
	t.databases = db + 1
	return conn.Close()
}

const everyDB = -1

var errShared = errors.New("the target had keys of its own, which the import cannot tell from the source's")

// purge deletes the keys of some slots.
func (t *target) purge(ctx context.Context, slots *hashslot.Set, onlyDB int) error {
	if t.shared {
		return errShared
	}
	whole := *slots == everySlot()
	w := t.newWriter()
	defer w.close()
	return t.onEach(ctx, func(_ int, client *redis.Client) error {
		fields, err := askInfo(ctx, client)
		conn := client.Conn()
		defer conn.Close()
		for db := range fields.keys() {
			if err != nil || onlyDB != everyDB && db != onlyDB {
				continue
			}
			if err = conn.Select(ctx, db).Err(); err == nil && whole {
				err = conn.FlushDBAsync(ctx).Err()
			} else if err == nil {
				err = purgeByName(ctx, conn, w, slots, db)
			}
		}
		return err
	})
}

func purgeByName(ctx context.Context, conn *redis.Conn, w *writer, slots *hashslot.Set, db int) error {
	var doomed batch
	for cursor := uint64(0); ; doomed.reset() {
		keys, next, err := conn.Scan(ctx, cursor, "", batchOps).Result()
		for _, key := range keys {
			if slots.Has(hashslot.Of([]byte(key))) {
				doomed.add(db, "UNLINK", []byte(key))
			}
		}
		if err == nil {
			err = w.insist(ctx, doomed.ops)
		}
		if cursor = next; err != nil || cursor == 0 {
			return err
		}
	}
}

// libraryName reads a first line such as "#!lua name=mine".
func libraryName(source string) string {
	line, _, _ := strings.Cut(source, "\n")
	for word := range strings.FieldsSeq(line) {
		if option, name, _ := strings.Cut(word, "="); strings.EqualFold(option, "name") {
			return strings.Trim(name, `"'`)
		}
	}
	return ""
}

// loadLibraries replaces a library that the target had before only if it is told to.
func (t *target) loadLibraries(ctx context.Context, sources []string, replace bool) error {
	for _, source := range sources {
		name := libraryName(source)
		if !replace && slices.ContainsFunc(t.libraries, func(own string) bool { return own != source && libraryName(own) == name }) {
			return fmt.Errorf("the target has other functions in a library named %q; --replace replaces them", name)
		}
	}
	for _, source := range sources {
		err := t.onEach(ctx, func(_ int, client *redis.Client) error { return client.FunctionLoadReplace(ctx, source).Err() })
		if err != nil {
			return fmt.Errorf("the target did not take the library %q: %w", libraryName(source), err)
		}
	}
	return nil
}

// dropLibraries deletes the library of a name or, for "", all that the target did not have before.
func (t *target) dropLibraries(ctx context.Context, name string) error {
	return t.onEach(ctx, func(_ int, client *redis.Client) error {
		payload, err := client.FunctionDump(ctx).Result()
		sources, _ := rdb.OpenLibraries([]byte(payload))
		for _, source := range sources {
			if err == nil && (name == libraryName(source) || name == "" && !slices.Contains(t.libraries, source)) {
				if err = client.FunctionDelete(ctx, libraryName(source)).Err(); redis.HasErrorPrefix(err, "Library not found") {
					err = nil
				}
			}
		}
		return err
	})
}
