package progress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"

	"go.opentelemetry.io/collector/config/configopaque"
	"go.opentelemetry.io/collector/config/configtls"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// PageConfig configures an HTTP request.
type PageConfig struct {
	URL     string                 `mapstructure:"url"`
	Headers configopaque.MapList   `mapstructure:"headers"`
	TLS     configtls.ClientConfig `mapstructure:"tls"`
}

// Validate implements the Collector's configuration check.
func (c *PageConfig) Validate() error {
	parsed, err := url.Parse(c.URL)
	if err != nil || (parsed.Scheme != "http" && parsed.Scheme != "https") || parsed.Host == "" {
		return fmt.Errorf("url is %q: give a URL that begins with http:// or https://", c.URL)
	}
	return nil
}

// maxRedirects limits the redirects of one request.
const maxRedirects = 5

// Page fetches one URL.
type Page struct {
	config *PageConfig
	client http.Client
}

// NewPage returns a page that uses no proxy and follows no redirect.
func NewPage(ctx context.Context, config *PageConfig) (*Page, error) {
	tls, err := config.TLS.LoadTLSConfig(ctx)
	return &Page{config: config, client: http.Client{
		// A server that has stopped accepting connections must not appear healthy through an old connection.
		Transport:     &http.Transport{TLSClientConfig: tls, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, err
}

// newRedirectingPage returns a page that follows redirects to the same server.
// A response from another server would be mistaken for the workload's.
func newRedirectingPage(ctx context.Context, config *PageConfig) (*Page, error) {
	page, err := NewPage(ctx, config)
	page.client.CheckRedirect = func(next *http.Request, earlier []*http.Request) error {
		if next.URL.Host != earlier[0].URL.Host || len(earlier) > maxRedirects {
			return fmt.Errorf("the server redirects to %s: give the final URL", withoutSecrets(next.URL))
		}
		return nil
	}
	return page, err
}

// String returns the URL without its credentials and query.
func (p *Page) String() string {
	parsed, err := url.Parse(p.config.URL)
	if err != nil {
		return "an invalid URL"
	}
	return withoutSecrets(parsed)
}

func withoutSecrets(u *url.URL) string { return u.Scheme + "://" + u.Host + u.EscapedPath() }

// Read is a health check: it succeeds if the HTTP status is below 400. The progress is always zero.
func (p *Page) Read(ctx context.Context) (Progress, error) {
	return Progress{}, p.fetch(ctx, "", func(*http.Response) error { return nil })
}

// fetch sends a GET request, or a POST request if it is given a JSON body.
func (p *Page) fetch(ctx context.Context, body string, read func(*http.Response) error) error {
	response, err := p.send(ctx, body)
	if err == nil {
		defer response.Body.Close()
		err = checkStatus(response)
	}
	if err == nil {
		err = read(response)
	}
	if err != nil {
		return fmt.Errorf("cannot read %v: %w", p, err)
	}
	return nil
}

func (p *Page) send(ctx context.Context, body string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.config.URL, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "text/plain;version=0.0.4, */*;q=0.1")
	if body != "" {
		request.Method = http.MethodPost
		request.Header.Set("Content-Type", "application/json")
	}
	for name, value := range p.config.Headers.Iter {
		request.Header.Set(name, string(value))
	}
	response, err := p.client.Do(request)
	if _, isLookup := errors.AsType[*net.DNSError](err); isLookup {
		// The resolver's errors do not wrap their cause.
		err = cmp.Or(host.CheckCanOpenFile(), err)
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		// The URL may contain secrets.
		err = withURL.Err
	}
	return response, err
}

func checkStatus(response *http.Response) error {
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fmt.Errorf("%w: the server returned %d, so give its credentials in headers", os.ErrPermission, status)
	case status >= http.StatusBadRequest:
		return fmt.Errorf("the server returned %d %s", status, http.StatusText(status))
	default:
		return nil
	}
}
