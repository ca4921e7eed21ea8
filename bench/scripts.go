package main

import (
	"crypto/sha1"
	"fmt"

	"github.com/shoal/shoal/internal/words"
)

func scriptSuite(products []product) error {
	return compareStandalone("Lua scripts and functions", products, scriptWorkloads())
}

// fixedWindow is the commonest rate limiter.
const fixedWindow = `
local count = redis.call('INCR', KEYS[1])
if count == 1 then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end
if count > tonumber(ARGV[1]) then return 0 end
return 1`

// tokenBucket reads the clock, computes, and writes fractions back.
const tokenBucket = `
local capacity, rate = tonumber(ARGV[1]), tonumber(ARGV[2])
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local state = redis.call('HMGET', KEYS[1], 'tokens', 'at')
local tokens = math.min(capacity, (tonumber(state[1]) or capacity) + (now - (tonumber(state[2]) or now)) * rate / 1000)
local allowed = tokens >= 1
if allowed then tokens = tokens - 1 end
redis.call('HSET', KEYS[1], 'tokens', tokens, 'at', now)
redis.call('EXPIRE', KEYS[1], 3600)
return { allowed and 1 or 0, math.floor(tokens) }`

// jobCycle adds a job and finishes it the way that queue libraries do: packed
// options, local functions, keys built by concatenation, and many commands.
const jobCycle = `
local rcall = redis.call
local prefix, options = KEYS[1], cmsgpack.unpack(ARGV[1])
local function emit(event, id, ...)
  rcall('XADD', prefix .. ':events', 'MAXLEN', '~', options['events'], '*', 'event', event, 'jobId', id, ...)
end
local function isPaused()
  local meta = rcall('HMGET', prefix .. ':meta', 'paused', 'concurrency')
  return meta[1] and true or false
end
local function store(key, name, data)
  rcall('HMSET', key, 'name', name, 'data', data, 'opts', cjson.encode(options), 'delay', options['delay'] or 0)
end
local id = rcall('INCR', prefix .. ':id')
local jobKey = prefix .. ':' .. id
store(jobKey, options['name'], ARGV[2])
rcall('LPUSH', prefix .. (isPaused() and ':paused' or ':wait'), id)
emit('waiting', id)
local taken = rcall('RPOPLPUSH', prefix .. ':wait', prefix .. ':active')
rcall('SET', jobKey .. ':lock', ARGV[2], 'PX', 30000)
local job, fields = {}, rcall('HGETALL', jobKey)
for i = 1, #fields, 2 do job[fields[i]] = fields[i + 1] end
if rcall('GET', jobKey .. ':lock') == ARGV[2] and cjson.decode(job.opts).attempts > 0 then
  rcall('LREM', prefix .. ':active', -1, taken)
  rcall('DEL', jobKey, jobKey .. ':lock')
  emit('completed', id, 'prev', 'active')
end
return id .. ''`

// computing calls no command: it measures the interpreter alone.
const computing = `
local list, sum = {}, 0
for i = 1, 100 do list[#list + 1] = i * 3 % 7 end
for _, value in ipairs(list) do sum = sum + value end
return sum`

func scriptWorkloads() []workload {
	const jobOptions = "\x83\xa4name\xa5email\xa8attempts\x03\xa6events\xcd\x03\xe8"
	quoted := func(text string) string { return string(words.AppendQuoted(nil, []byte(text))) }
	script := func(name, source, args string) workload {
		call := fmt.Sprintf("EVALSHA %x %s", sha1.Sum([]byte(source)), args)
		return workload{name: name, setup: "SCRIPT LOAD " + quoted(source), fill: call, commands: []string{call}}
	}
	unfilled := func(w workload) workload {
		w.fill = ""
		return w
	}
	const limit = "1 lim:{item} 100 3600000"
	library := "#!lua name=limits\nredis.register_function('limit', function(KEYS, ARGV) " + fixedWindow + " end)"
	return []workload{
		script("rate-limiter", fixedWindow, limit),
		script("token-bucket", tokenBucket, "1 bkt:{item} 100 0.5"),
		{name: "rate-limiter-fcall", setup: "FUNCTION LOAD REPLACE " + quoted(library), fill: "FCALL limit " + limit, commands: []string{"FCALL limit " + limit}},
		unfilled(script("job-cycle", jobCycle, fmt.Sprintf("1 job:{conn} %s {value:%d}", quoted(jobOptions), *valueBytes))),
		unfilled(script("lua-loop", computing, "0")),
	}
}
