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

// PageConfig says how to fetch a page.
type PageConfig struct {
	URL     string                 `mapstructure:"url"`
	Headers configopaque.MapList   `mapstructure:"headers"`
	TLS     configtls.ClientConfig `mapstructure:"tls"`
}

// Validate implements the Collector's configuration check.
func (c *PageConfig) Validate() error {
	parsed, err := url.Parse(c.URL)
	if err != nil || (parsed.Scheme != "http" && parsed.Scheme != "https") || parsed.Host == "" {
		return fmt.Errorf("url is %q: give one that begins with http:// or https://", c.URL)
	}
	return nil
}

// Page is one URL.
type Page struct {
	config *PageConfig
	client http.Client
}

// NewPage returns a page that is fetched from its own host alone: with no proxy,
// whose answer would pass for the workload's, and no redirect.
func NewPage(ctx context.Context, config *PageConfig) (*Page, error) {
	tls, err := config.TLS.LoadTLSConfig(ctx)
	return &Page{config: config, client: http.Client{
		// A server that has stopped accepting connections must not look well on an old one.
		Transport:     &http.Transport{TLSClientConfig: tls, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, err
}

// Check returns nil if the page answers with a status below 400.
func (p *Page) Check(ctx context.Context) error {
	return p.fetch(ctx, func(io.Reader) error { return nil })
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
		return errors.New("the page answers " + response.Status)
	}
	return read(response.Body)
}
