package kernellog

import (
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
)

// decimal is strconv.ParseUint without the string, or the error, that each record would allocate.
func decimal(digits []byte) (uint64, bool) {
	const mostDigits = 19
	var n uint64
	for _, digit := range digits {
		if digit < '0' || digit > '9' {
			return 0, false
		}
		n = n*10 + uint64(digit-'0')
	}
	return n, len(digits) > 0 && len(digits) <= mostDigits
}

// positive returns a pid or a count, or 0 if there is none.
func positive(digits []byte) int {
	if n, ok := decimal(digits); ok && n <= math.MaxInt32 {
		return int(n)
	}
	return 0
}

// pciPattern leaves the function optional, as an Xid has none. Domains behind Intel VMD have five digits.
const pciPattern = `(?P<pci>[[:xdigit:]]{4,8}:[[:xdigit:]]{2}:[[:xdigit:]]{2}(?:\.[0-7])?)`

// sysfsAddress normalizes what pciPattern matched.
func sysfsAddress(matched []byte) string {
	domain, rest, _ := strings.Cut(strings.ToLower(string(matched)), ":")
	number, err := strconv.ParseUint(domain, 16, 32)
	if err != nil {
		return ""
	}
	if !strings.Contains(rest, ".") {
		rest += ".0"
	}
	return fmt.Sprintf("%04x:%s", number, rest)
}

// processName undoes the log's \xNN escapes. A process names itself, and the
// kernel cuts the name at 15 bytes, even inside a character.
func processName(escaped []byte) string {
	if string(escaped) == "<unknown>" {
		return ""
	}
	const longest = 64
	name := make([]byte, 0, longest)
	for len(escaped) > 0 && len(name) < longest {
		if len(escaped) >= 4 && string(escaped[:2]) == `\x` {
			if decoded, err := hex.AppendDecode(name, escaped[2:4]); err == nil {
				name, escaped = decoded, escaped[4:]
				continue
			}
		}
		name, escaped = append(name, escaped[0]), escaped[1:]
	}
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return unicode.ReplacementChar
		}
		return r
	}, string(name))
}
