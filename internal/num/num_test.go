package num

import (
	"strconv"
	"testing"
)

// The expected texts in this file were recorded from Redis 8.8.

func TestScoresPrintAsInRedis(t *testing.T) {
	for in, want := range map[string]string{
		"0x10": "16", "0x1p3": "8", "+1": "1", "infinity": "inf", "-Inf": "-inf", "1e-320": "1e-320",
		"1e17": "100000000000000000", "5e18": "5e+18", "1.5e-7": "1.5e-7", "0.000001": "0.000001",
		"0.00001234": "1.234e-5", "0.0001234567": "1.234567e-4", "1234567.1234567": "1.2345671234567e+6",
		"12345678901234567890": "12345678901234567000", "-2.5": "-2.5", "0e9": "0", "12345.5": "12345.5",
		"2.375e21": "2375000000000000300000", "49.95922351243102": "49.959223512431024",
		"1e400": "", "1e-400": "", " 1": "", "1 ": "", "nan": "", "1_0": "", "": "",
	} {
		var got []byte
		if value, ok := ParseFloat([]byte(in)); ok {
			got = AppendFloat(nil, value)
		}
		if string(got) != want {
			t.Errorf("%q prints as %q, want %q", in, got, want)
		}
	}
}

func TestExtendedSums(t *testing.T) {
	for _, c := range [][3]string{
		{"0.1", "0.2", "0.3"}, {"10.5", "0.1", "10.6"}, {"5.0e3", "2.0e2", "5200"}, {"0x10", "1", "17"},
		{"17", "1e-4940", "17"}, {"0", "-1e-30", "0"}, {"1e19", "0", "10000000000000000000"},
		{"1", "inf", ""}, {"1", "1e5000", ""}, {"1", "1e-5000", ""}, {"1", "0b1", ""}, {"1", "1p3", ""},
	} {
		x, _ := ParseExtended([]byte(c[0]))
		var got []byte
		if y, ok := ParseExtended([]byte(c[1])); ok {
			if sum, ok := x.Add(y); ok {
				got = sum.Append(nil)
			}
		}
		if string(got) != c[2] {
			t.Errorf("%s + %s = %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func FuzzNumbers(f *testing.F) {
	for _, seed := range []string{"0", "-0", "-9223372036854775808", "9223372036854775808", "01", "1e999999999", "-0x.8", "1.25e-9"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, err := strconv.ParseInt(text, 10, 64)
		canonical := err == nil && strconv.FormatInt(want, 10) == text
		if got, ok := ParseInt([]byte(text)); ok != canonical || ok && got != want {
			t.Fatalf("ParseInt(%q) = %d, %v", text, got, ok)
		}
		if value, ok := ParseFloat([]byte(text)); ok {
			if back, _ := ParseFloat(AppendFloat(nil, value)); back != value {
				t.Fatalf("%q reads as %v, but its print reads as %v", text, value, back)
			}
		}
		if x, ok := ParseExtended([]byte(text)); ok && !x.IsInf() {
			if _, ok := ParseExtended(x.Append(nil)); !ok {
				t.Fatalf("the print of %q does not read back", text)
			}
		}
	})
}
