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

// SavedString returns the content of such a payload if it is a short string, stored plainly.
func SavedString(payload []byte) (content []byte, ok bool) {
	switch n := len(payload); {
	case n < 2 || payload[0] != typeString:
	case payload[1] < len14Bit:
		return payload[2:], int(payload[1]) == n-2
	case payload[1] < len32Bit && n > 2:
		return payload[3:], int(payload[1]-len14Bit)<<8|int(payload[2]) == n-3
	}
	return nil, false
}
