package diskcache

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var kills = flag.Int("kills", 20, "how many writers TestKilledWritersLeaveNothingInTheWay kills")

func TestKilledWritersLeaveNothingInTheWay(t *testing.T) {
	const entries, size = 3, 1 << 18
	keyOf := func(i int) Key { return Key{0, byte(i)} } // of one shard
	entry := func(i int) []byte { return bytes.Repeat([]byte(strconv.Itoa(i)), size) }
	room := (entries + 2) * onDisk(size+blockSize)
	if folder := os.Getenv("WEFT_TEST_DOOMED"); folder != "" {
		fmt.Println("ready")
		for i := range 100_000 {
			Cache{folder, room * shards}.Put(keyOf(i%entries), entry(i%entries))
		}
		return
	}
	c, random, interrupted := Cache{t.TempDir(), room * shards}, rand.New(rand.NewPCG(1, 2)), map[string]bool{}
	for range *kills {
		writer := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		writer.Env = append(os.Environ(), "WEFT_TEST_DOOMED="+c.folder)
		output, err := writer.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, writer.Start())
		require.True(t, bufio.NewScanner(output).Scan())
		time.Sleep(time.Duration(random.IntN(5000)) * time.Microsecond)
		require.NoError(t, writer.Process.Kill())
		require.Error(t, writer.Wait())

		for i := range entries {
			if data, ok := c.Get(keyOf(i)); ok {
				require.True(t, bytes.Equal(entry(i), data))
			}
			c.Put(keyOf(i), entry(i))
			require.True(t, has(c, keyOf(i)))
		}
		var held int64
		for _, path := range filesUnder(t, c.folder) {
			info, err := os.Stat(path)
			require.NoError(t, err)
			if held += onDisk(info.Size()); len(info.Name()) > 2*len(Key{}) {
				interrupted[path] = true
			}
		}
		assert.LessOrEqual(t, held, room, "what the dead left counts towards the limit")
	}
	t.Logf("%d of %d were killed in the middle of a file", len(interrupted), *kills)
}
