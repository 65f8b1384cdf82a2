package history

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
)

// Page is one answer. Its events stay compressed until they are written, because the client may read slowly.
type Page struct {
	blocks        blockList
	hideUsersData bool
	// summary is the answer without its events.
	summary client.Events
}

// Write writes the page as a [client.Events] in JSON, with one event on each line.
func (p *Page) Write(to io.Writer) error {
	text := []byte(`{"events":[`)
	separator := "\n"
	var d decoder
	for _, b := range p.blocks {
		records, _ := readMemory(b, &d) // Only a stored block can be damaged.
		for _, r := range records {
			text = append(text, separator...)
			text = append(text, p.visiblePart(&r)...)
			separator = ",\n"
		}
		if _, err := to.Write(text); err != nil {
			return err
		}
		text = text[:0]
	}
	s := &p.summary
	_, err := fmt.Fprintf(to, "%s\n"+`],"next":%d,"more":%t,"earlier":%t,"incomplete":%s}`+"\n", text, s.Next, s.More, s.Earlier, encode(s.Incomplete))
	return err
}

func (p *Page) visiblePart(r *record) []byte {
	if !p.hideUsersData || decodeSource(string(r.source)).class != classErrors {
		return r.json
	}
	var e client.Event
	_ = json.Unmarshal(r.json, &e) // An event that cannot be read is sent empty.
	return encode(WithoutUsersData(e))
}
