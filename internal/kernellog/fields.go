package kernellog

import (
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
)

// parseDecimal is like strconv.ParseUint, but does not allocate a string or an error for each record.
func parseDecimal(digits []byte) (uint64, bool) {
	const maxDigits = 19
	var n uint64
	for _, digit := range digits {
		if digit < '0' || digit > '9' {
			return 0, false
		}
		n = n*10 + uint64(digit-'0')
	}
	return n, len(digits) > 0 && len(digits) <= maxDigits
}

// parsePositive parses a pid or a count. It returns 0 if the digits are missing or the number is too large.
func parsePositive(digits []byte) int {
	if n, ok := parseDecimal(digits); ok && n <= math.MaxInt32 {
		return int(n)
	}
	return 0
}

// pciPattern matches a PCI address. The function is optional, because Xid lines omit it. Domains behind Intel VMD have five
// digits.
const pciPattern = `(?P<pci>[[:xdigit:]]{4,8}:[[:xdigit:]]{2}:[[:xdigit:]]{2}(?:\.[0-7])?)`

// sysfsAddress converts a match of pciPattern to the form that sysfs uses.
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

// processName decodes the log's \xNN escapes and replaces unprintable characters. A process can choose any name, and the kernel
// truncates the name to 15 bytes, even in the middle of a character.
func processName(escaped []byte) string {
	if string(escaped) == "<unknown>" {
		return ""
	}
	const maxLength = 64
	name := make([]byte, 0, maxLength)
	for len(escaped) > 0 && len(name) < maxLength {
		if len(escaped) >= 4 && string(escaped[:2]) == `\x` {
			if decoded, err := hex.AppendDecode(name, escaped[2:4]); err == nil {
				name = decoded
				escaped = escaped[4:]
				continue
			}
		}
		name = append(name, escaped[0])
		escaped = escaped[1:]
	}
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return unicode.ReplacementChar
		}
		return r
	}, string(name))
}
