package differential

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

var (
	aclRules = strings.Split("on,off,nopass,resetpass,reset,>a,>b,<a,<c,#00,!"+strings.Repeat("0", 64)+",#"+strings.Repeat("0", 64)+
		",allkeys,resetkeys,resetkeys,~a*,~b,%R~a*,%w~a*,%RW~c?,%W~*,%R~*,%X~a,%~a,~,~a b,allchannels,resetchannels,&a*,&b,&"+
		",allcommands,+@all,nocommands,+@read,-@read,+@write,-@slow,+@HASH,+@pubsub,-@dangerous,+@nosuch,+get,-GET,+set,+sort,+copy,+bitfield"+
		",+select|0,-select|0,-select,+select|,+object,-object|help,+object|encoding,+object|nosuch,+object|encoding|a,+nosuch,+,x,"+
		",(+get ~b),(+@all %R~a* &b),( +set,~c* ),(),(on),(,),clearselectors,skip-sanitize-payload,sanitize-payload", ",")
	aclRequests = strings.Split("get K,set K v,set K v get,set K v ifeq a,copy K K,mget K K K,hlen K,hset K f v,lpop K,bitfield K get u8 0,bitfield K set u8 0 1"+
		",sort K store K,zunionstore K 2 K K,xread streams K K 0 0,object encoding K,object help,select 0,select 1,publish K m,spublish K m"+
		",subscribe K K,psubscribe K,ssubscribe K,unsubscribe K,auth a,flushall,delex K,arset K 0 v,get,nosuch", ",")
)

func TestSameAccessRulesAsRedis(t *testing.T) {
	needRedis(t)
	p := pair{subject: connect(t, start(t, *binary, "--appendonly", "no")), redis: connect(t, start(t, "redis-server"))}
	random := rand.New(rand.NewPCG(*seed, 0))
	pick := func(from []string) string { return from[random.IntN(len(from))] }
	same := func(args ...string) {
		t.Helper()
		if got, want := p.both(args...); differ(got, want) != "" {
			t.Fatalf("seed %d: %s, with %s:\n%s", *seed, command(args), p.redis.do("ACL", "LIST"), differ(got, want))
		}
	}
	for step := range *steps / 3 {
		if step%100 == 0 {
			p.both("HELLO", strconv.Itoa(2+step/100%2))
			same("CONFIG", "SET", "acl-pubsub-default", pick([]string{"allchannels", "resetchannels"}))
			same("ACL", "DELUSER", "u", "v")
		}
		rules := []string{"ACL", "SETUSER", "u"}
		for range random.IntN(4) {
			rules = append(rules, pick(aclRules))
		}
		same(rules...)
		same("ACL", "GETUSER", "u")
		same("ACL", "LIST")
		for range 3 {
			request := strings.Fields("ACL DRYRUN u " + pick(aclRequests))
			for i := range request {
				if request[i] == "K" {
					request[i] = pick([]string{"a", "a*", "ab", "b", "c1"})
				}
			}
			same(request...)
		}
	}
}
