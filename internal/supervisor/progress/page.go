package progress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"go.opentelemetry.io/collector/config/configopaque"
	"go.opentelemetry.io/collector/config/configtls"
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

// Page fetches one URL.
type Page struct {
	config *PageConfig
	client http.Client
}

// NewPage returns a page that uses no proxy and follows no redirect, because
// a response from another server would be mistaken for the workload's.
func NewPage(ctx context.Context, config *PageConfig) (*Page, error) {
	tls, err := config.TLS.LoadTLSConfig(ctx)
	return &Page{config: config, client: http.Client{
		// A server that has stopped accepting connections must not appear healthy through an old connection.
		Transport:     &http.Transport{TLSClientConfig: tls, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, err
}

// Read is a health check: it succeeds if the HTTP status is below 400. The progress is always zero.
func (p *Page) Read(ctx context.Context) (Progress, error) {
	return Progress{}, p.fetch(ctx, func(io.Reader) error { return nil })
}

func (p *Page) fetch(ctx context.Context, read func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.config.URL, http.NoBody)
	if err != nil {
		return err
	}
	request.Header.Set("Accept", "text/plain;version=0.0.4, */*;q=0.1")
	for name, value := range p.config.Headers.Iter {
		request.Header.Set(name, string(value))
	}
	response, err := p.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		return errors.New("the server returned " + response.Status)
	}
	return read(response.Body)
}
