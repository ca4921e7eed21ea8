package rdb

// OpenSaved makes v the value of a DUMP payload that lacks its footer. It
// borrows the payload, and keeps its own buffers.
func (v *Value) OpenSaved(payload []byte) error {
	if v.in == nil {
		v.in = new(input)
	}
	*v.in = input{buf: payload}
	*v = Value{in: v.in, blob: v.blob, member: v.member, second: v.second, third: v.third}
	v.open(v.in.byte())
	return v.in.err
}
