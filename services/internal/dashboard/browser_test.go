//go:build e2e

package dashboard_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/store/storetest"
	"github.com/thermocline/thermocline/services/internal/admin"
)

var screenshots = flag.String("screenshots", "", "a `folder` for a picture of each page, light and dark, wide and narrow")

const adminToken, readToken = "the-admin-token-of-this-test", "the-read-token-of-this-test"

type browser struct {
	*testing.T
	ctx context.Context

	mu sync.Mutex
	// complaints are the console's errors, among them what the content policy blocked.
	complaints, requests []string
}

func openBrowser(t *testing.T) *browser {
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("this needs chromium on the PATH")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, chromedp.ExecPath(program), chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-sync", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WSURLReadTimeout(time.Minute),
		// No name resolves, so nothing that the browser does by itself leaves the machine.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true))
	t.Cleanup(cancel)
	b := &browser{T: t}
	b.ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	require.NoError(t, chromedp.Listen(b.ctx, func(event any) {
		b.mu.Lock()
		defer b.mu.Unlock()
		switch event := event.(type) {
		case *log.EventEntryAdded:
			if event.Entry.Level == log.EntryLevelError {
				b.complaints = append(b.complaints, event.Entry.Text+" "+event.Entry.URL)
			}
		case *network.EventRequestWillBeSent:
			b.requests = append(b.requests, event.Request.URL)
		}
	}))
	return b
}

func (b *browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	require.NoError(b, chromedp.Do(b.ctx, actions...))
}

// follow clicks what an XPath finds, and waits for the next page.
func (b *browser) follow(path string, args ...any) {
	b.Helper()
	_, err := chromedp.RunResponse(b.ctx, chromedp.Click(chromedp.Search(fmt.Sprintf(path, args...))))
	require.NoError(b, err)
}

func (b *browser) value(script string) any {
	b.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[any](script))
	require.NoError(b, err)
	return value
}

func (b *browser) text() any { return b.value(`document.body.innerText`) }

func (b *browser) signIn(token string) {
	b.do(chromedp.SendKeys(chromedp.CSS("#token"), token))
	b.follow(`//button[.="Sign in"]`)
}

// look wants the page to fit the window and to follow the colour scheme.
func (b *browser) look(name string) {
	for _, width := range []int64{390, 1280} {
		for scheme, background := range map[string]string{"light": "rgb(244, 246, 248)", "dark": "rgb(13, 20, 27)"} {
			b.do(chromedp.EmulateViewport(width, 800))
			_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
			require.NoError(b, err)
			assert.LessOrEqual(b, b.value(`document.documentElement.scrollWidth`), float64(width), name)
			assert.Equal(b, background, b.value(`getComputedStyle(document.body).backgroundColor`), name)
			if *screenshots != "" {
				picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
				require.NoError(b, err)
				require.NoError(b, os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%d-%s.png", name, width, scheme)), picture, 0o600))
			}
		}
	}
}

func TestInABrowser(t *testing.T) {
	b, s := openBrowser(t), busySite(t, storetest.SQLite(t))
	for i, path := range everyPage {
		b.do(chromedp.Navigate(s.url + path))
		b.look(fmt.Sprint("page", i))
	}
	node, _ := loneNode(t)
	b.do(chromedp.Navigate(node.url))
	b.look("node")
	front := gatewaySite(t, nil)
	b.do(chromedp.Navigate(front.url))
	b.follow(`//nav/a[.="Gateway"]`)
	b.follow(`//a[.="20261201_115000_00042_k3x9p"]`)
	b.look("gateway")
	assert.Contains(t, b.text(), markupQuery)
	assert.Equal(t, 0.0, b.value(`document.querySelectorAll("script, main img").length`))
	b.follow(`//button[@value="00000000000000aa"]`)
	assert.NotContains(t, b.text(), markupQuery)

	tokens, err := admin.NewTokens([]string{adminToken}, []string{readToken}, nil, nil)
	require.NoError(t, err)
	s.Tokens.Set(tokens)
	b.do(chromedp.Navigate(s.url + "/ui/tables"))
	b.look("login")
	b.signIn(readToken)
	b.do(chromedp.SendKeys(chromedp.CSS("input[type=search]"), "<script>"))
	b.follow(`//button[.="Search"]`)
	assert.NotContains(t, b.text(), "sales.orders")
	b.follow(`//a[.="sales.<script>"]`)
	assert.Equal(t, "sales.<script> · Thermocline", b.value(`document.title`))
	assert.Equal(t, "rgb(200, 67, 26)", b.value(`(document.documentElement.style.colorScheme = "light", getComputedStyle(document.querySelector('td[title$="90 reads"]')).backgroundColor)`))
	b.follow(`//a[.=%q]`, markup.Name)
	assert.Equal(t, 0.0, b.value(`document.querySelectorAll("script, main img").length`))
	assert.Equal(t, true, b.value(`document.querySelector("button[value=ban]").matches(":disabled")`), "a reader cannot ban")

	b.follow(`//button[.="Sign out"]`)
	b.do(chromedp.Navigate(s.url + "/ui/partition?" + naming(markup).Encode()))
	b.signIn(adminToken)
	b.follow(`//button[.="Ban"]`)
	assert.Contains(t, b.text(), "Not tagged for any cluster")
	b.follow(`//button[.="Pin"]`)
	assert.Contains(t, b.text(), "Tagged for adhoc; expires in 7 days")
	b.follow(`//button[.="Clear"]`)
	assert.NotContains(t, b.text(), "Tagged for adhoc")
	b.follow(`//nav/a[.="Jobs"]`)
	b.follow(`//button[@value="s3://lake/b"]`)
	assert.Equal(t, 1.0, b.value(`document.querySelectorAll(".pill.bad").length`), "one job is still parked")

	b.mu.Lock()
	defer b.mu.Unlock()
	assert.Empty(t, b.complaints)
	assert.NotEmpty(t, b.requests)
	for _, request := range b.requests {
		assert.True(t, strings.HasPrefix(request, s.url) || strings.HasPrefix(request, node.url) || strings.HasPrefix(request, front.url) || strings.HasPrefix(request, "data:"), request)
	}
}
