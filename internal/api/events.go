package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/history"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/timetext"
)

const (
	// eventWait is how long a request with wait may wait for an event. It is shorter than the client's timeout.
	eventWait    = 5 * time.Second
	maxSelectors = 100
)

// eventsRoute waits for new events before it takes a turn, so that a follower holds only its connection.
func (s *Service) eventsRoute(from *history.History) http.HandlerFunc {
	turns := newListing(s.Workloads, nil)
	return func(w http.ResponseWriter, r *http.Request) {
		query, err := parseEventQuery(r.URL.RawQuery)
		if err == nil {
			// The server notices that a client has left only once the body has been read.
			err = decode(r.Body, &empty{})
		}
		if err != nil {
			writeError(w, statusOf(err), err.Error())
			return
		}
		if caller := r.Context().Value(callerKey{}).(supervisor.Caller); !caller.IsAdmin {
			query.User = fmt.Sprint(caller.UID)
		}
		if query.Wait {
			waiting, cancel := context.WithTimeout(r.Context(), eventWait)
			defer cancel()
			from.Wait(waiting, query.After)
		}
		turns.inTurn(w, r, func() {
			page, err := from.Find(r.Context(), query)
			if err != nil {
				writeError(w, http.StatusNotFound, err.Error())
				return
			}
			writeAnswer(w, page.Write)
		})
	}
}

// parseEventQuery rejects unknown keys, because a misspelled key would silently select other events.
func parseEventQuery(raw string) (query history.Query, err error) {
	values, err := url.ParseQuery(raw)
	if err != nil {
		return query, fmt.Errorf("invalid query: %w", err)
	}
	for key := range values {
		switch text := values.Get(key); key {
		case "since":
			query.Since, err = timetext.Parse(text, time.Now())
		case "until":
			query.Until, err = timetext.Parse(text, time.Now())
		case "device":
			query.Devices = strings.FieldsFunc(strings.Join(values[key], ","), func(r rune) bool { return r == ',' })
			if len(query.Devices) == 0 || len(query.Devices) > maxSelectors {
				err = fmt.Errorf("give 1 to %d devices", maxSelectors)
			}
		case "limit":
			query.Limit, err = parseCount[int](text)
		case "after":
			query.After, err = parseCount[int64](text)
		case "wait":
			if query.Wait, err = strconv.ParseBool(text); err != nil {
				err = errors.New("give true or false")
			}
		default:
			err = errors.New("give only since, until, device, limit, after and wait")
		}
		if err != nil {
			return query, fmt.Errorf("%.40q is %.40q: %w", key, values.Get(key), err)
		}
	}
	return query, nil
}

func parseCount[T int | int64](text string) (T, error) {
	count, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0, errors.New("give a whole number, 0 or greater")
	}
	return T(count), nil
}
