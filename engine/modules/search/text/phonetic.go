package text

import (
	"slices"
	"strings"
)

// MinPhoneticLength is the length in bytes of the shortest word that gets a phonetic code by default.
const MinPhoneticLength = 3

const phoneticCodeLength = 4

// sounds spells out the primary code of Lawrence Philips's Double Metaphone. At
// each place in a word, the first rule that fits applies, and a letter that none
// fits is silent. A rule is before(letters)after=code, and uses up its letters.
//
// Commas part alternatives. ^ and $ are the ends of the word, V is a vowel, C is
// any other letter, and a dot is any letter. A leading ~ confines a rule to words
// with w, k or cz, which are taken as Slavic or Germanic; a leading + to words that start with sch.
const sounds = `
	^(a,e,i,o,u,y)=A  (bb,b)=P  (ç)=S
	(ch)ia=K  ba,ma(ch)er=K  Ca(ch)C,a,o,u,y,$=K  ^(ca)esar=S  .(ch)ae=K  ^(ch)ore=X  ^(ch)arac,aris,or,ym,em=K
	+(ch)=K  or(ch)es,id=K  ar(ch)it=K  (ch)t,s=K  ^,a,o,u,e(ch)l,r,n,m,b,h,f,v,w,$=K  ^m(ch)=K  ^mc(ch)=K  (ch)=X
	wi(c)z=K  (cz)=S  (cci)a=X  ^m(c)ce,ci=K  (cc)hu=K  ^a(cci,cce,cch)=KS  u(cce)e,s=KS  ^m(cc)=K  (cci,cce,cch)=X
	(cc,ck,cg,cq)=K  (ci,ce,cy)=S  (c)=K
	(dgi,dge,dgy)=J  (dg)=TK  (dt,dd,d)=T  (ff,f,vv,v,ph)=F
	C(gh)=K  ^(gh)i=J  b.,h.,d.,b..,h..,d..,b...,h...(gh)=  c.u,g.u,l.u,r.u,t.u(gh)=F  i(gh)=  (gh)=K
	^(g,k,p)n=  ~(gn)=KN  ^V(gn)=KN  (gn)ey=KN  (gn)=N  ^(gy)=K  ^(ge)s,p,b,l,y,i,r=K  ^(gi)b,l,n,e=K
	+(ge,gi,gy)=K  ^dan,^ran,^man,e,i(ge)r=J  e,i,r,o(gy)=J  (ge)r,t=K  (gy)=K  (ge,gi)=J  a,o(gg)i=J  (gg,g)=K
	^,V(h)V=H  ^(j)ose$=H  ^(jj,j)=J  (j)ose,$=J  s,k,l(j)=  (j)l,t,k,s,n,m,b,z=  (jj,j)=J
	(kk,k,qq,q)=K  (ll,l)=L  u(mb)$,er=M  (mm,m)=M  (nn,n,ñ)=N  ^(p)s=  (pp,pb,p)=P
	~(rr,r)=R  meie,maie(r)=R  ie(r)$=  (rr,r)=R
	i,y(s)l=  ^(s)ugar=X  (sh)eim,oek,olm,olz=S  (sh)=X  (sio,sia,sci,sce,scy)=S  (sch)oo,uy,ed,em=SK  (sch)=X
	(scr,scl,scs,sc)=SK  ai,oi(s)$=  (ss,sz,s)=S
	(tio)n=X  (tia,tch)=X  +(th)=T  (th)om,am=T  (th)=0  (tt)h=0  (tt,td,t)=T
	(wr)=R  ^(w)V,h=A  +(w)=  (wicz,witz)=TS
	^(x)=S  au,ou(x)$=  (xc,xx,x)=KS  (zh)=J  (zz,z)=S
`

type soundRule struct {
	scope         byte // ~, + or 0.
	before, after []string
	letters, code string
}

// soundRules holds the rules for each first byte of their letters, in order.
var soundRules = func() (rules [256][]soundRule) {
	for line := range strings.FieldsSeq(sounds) {
		var rule soundRule
		if line[0] == '~' || line[0] == '+' {
			rule.scope, line = line[0], line[1:]
		}
		before, line, _ := strings.Cut(line, "(")
		letters, line, _ := strings.Cut(line, ")")
		after, code, _ := strings.Cut(line, "=")
		rule.before, rule.after, rule.code = strings.Split(before, ","), strings.Split(after, ","), code
		for rule.letters = range strings.SplitSeq(letters, ",") {
			rules[rule.letters[0]] = append(rules[rule.letters[0]], rule)
		}
	}
	return rules
}()

// Phonetic returns a code of up to four characters that folded words which sound alike share. It may be empty.
func Phonetic(word []byte) string {
	s := "^" + string(word) + "$"
	eastern := strings.ContainsAny(s, "wk") || strings.Contains(s, "cz")
	code := make([]byte, 0, phoneticCodeLength+1)
	for i := 1; i < len(s) && len(code) < phoneticCodeLength; {
		width := 1
		for _, rule := range soundRules[s[i]] {
			inScope := rule.scope == 0 || rule.scope == '~' && eastern || rule.scope == '+' && strings.HasPrefix(s, "^sch")
			if inScope && rule.fits(s, i) {
				code, width = append(code, rule.code...), len(rule.letters)
				break
			}
		}
		i += width
	}
	return string(code[:min(len(code), phoneticCodeLength)])
}

func (r *soundRule) fits(s string, i int) bool {
	return strings.HasPrefix(s[i:], r.letters) &&
		slices.ContainsFunc(r.before, func(context string) bool { return hasContext(s, i-len(context), context) }) &&
		slices.ContainsFunc(r.after, func(context string) bool { return hasContext(s, i+len(r.letters), context) })
}

func hasContext(s string, at int, context string) bool {
	if at < 0 || at+len(context) > len(s) {
		return false
	}
	for i := range len(context) {
		want, c := context[i], s[at+i]
		letter, vowel := c != '^' && c != '$', strings.IndexByte("aeiouy", c) >= 0
		if want != c && (!letter || want != '.' && (want != 'V' || !vowel) && (want != 'C' || vowel)) {
			return false
		}
	}
	return true
}
