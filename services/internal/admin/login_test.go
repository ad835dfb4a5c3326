package admin

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const browser = "Accept: text/html,*/*"

func submit(s *Server, token, next string, headers ...string) *httptest.ResponseRecorder {
	form := url.Values{"token": {token}, "next": {next}}.Encode()
	return send(s, "POST /ui/login", strings.NewReader(form), append(headers, "Content-Type: application/x-www-form-urlencoded")...)
}

func cookieOf(t *testing.T, reply *httptest.ResponseRecorder) *http.Cookie {
	cookie, err := http.ParseSetCookie(reply.Header().Get("Set-Cookie"))
	require.NoError(t, err)
	return cookie
}

func TestTheCookieIsGoodForPagesOnly(t *testing.T) {
	s := guardedServer(t)
	assert.Equal(t, "/ui/login?next=%2Fui%2Ftable%3Fname%3Da", ask(s, "GET /ui/table?name=a", browser).Header().Get("Location"))
	assert.Equal(t, "/ui/login", ask(s, "GET /", browser).Header().Get("Location"))
	assert.Equal(t, http.StatusUnauthorized, ask(s, "GET /v1/pins", browser).Code)

	reply := submit(s, tokenOf("admin")+"\n", "/ui/table?name=a")
	assert.Equal(t, "/ui/table?name=a", reply.Header().Get("Location"))
	cookie := cookieOf(t, reply)
	assert.True(t, cookie.HttpOnly)
	assert.Equal(t, http.SameSiteLaxMode, cookie.SameSite)
	assert.NotContains(t, cookie.Value, tokenOf("admin"))
	assert.False(t, cookie.Secure)
	assert.True(t, cookieOf(t, submit(s, tokenOf("admin"), "/", "X-Forwarded-Proto: https")).Secure)

	session := "Cookie: " + cookieName + "=" + cookie.Value
	for line, want := range map[string]int{
		"GET /": 200, "POST /ui/pin": 200, "GET /v1/pins": 401, "GET /metrics": 401, "GET /debug/pprof/heap": 401, "POST /v1/events": 401,
		"GET /ui/../v1/pins": http.StatusTemporaryRedirect,
	} {
		assert.Equal(t, want, ask(s, line, session).Code, line)
	}
	assert.Negative(t, cookieOf(t, ask(s, "POST /ui/logout", session)).MaxAge)

	reader := "Cookie: " + cookieName + "=" + cookieOf(t, submit(s, tokenOf("read"), "/")).Value
	assert.Equal(t, http.StatusOK, ask(s, "GET /", reader).Code)
	assert.Equal(t, http.StatusForbidden, ask(s, "POST /ui/pin", reader).Code)

	rotated, err := NewTokens([]string{tokenOf("new")}, []string{tokenOf("read")}, nil, nil)
	require.NoError(t, err)
	s.Tokens.Set(rotated)
	assert.Equal(t, http.StatusUnauthorized, ask(s, "GET /", session).Code)
	assert.Equal(t, http.StatusOK, ask(s, "GET /", reader).Code)
}

func TestASessionCannotBeStretchedOrMadeOfAnotherRole(t *testing.T) {
	s, now := guardedServer(t), time.Now().Unix()
	find := s.Tokens.Or(nil).find
	for _, value := range []string{find(tokenOf("admin")).session(now - 1), "9" + find(tokenOf("admin")).session(now+60), find(tokenOf("daemon")).session(now + 60), token{}.session(now + 60), ""} {
		assert.Equal(t, http.StatusUnauthorized, ask(s, "GET /", "Cookie: "+cookieName+"="+value).Code)
	}
}

func TestAWrongTokenIsNotShown(t *testing.T) {
	for _, role := range []string{"wrong", "daemon", "events"} {
		reply := submit(guardedServer(t), tokenOf(role), `/ui/x?"><script>`)
		assert.Equal(t, http.StatusUnauthorized, reply.Code)
		assert.Empty(t, reply.Header().Get("Set-Cookie"))
		assert.Contains(t, reply.Body.String(), `class="login"`)
		assert.NotContains(t, reply.Body.String(), tokenOf(role))
		assert.NotContains(t, reply.Body.String(), "<script>")
	}
}

func FuzzTheFormLeadsOnlyToOurPages(f *testing.F) {
	for _, next := range []string{"//page.example/ui/a", "https://page.example/", `/\page.example`, `/ui/../\page.example`, "/ui/a?b=c", "/v1/pins", "/ui/%2e%2e/%2e%2e//x", ""} {
		f.Add(next)
	}
	f.Fuzz(func(t *testing.T, next string) { require.Regexp(t, `^/($|\?|ui/)`, nextPage(next)) })
}

func TestTokenFiles(t *testing.T) {
	tokens, err := ParseTokenFile([]byte("\uFEFF# since May\r\n\r\n " + tokenOf("a") + " \r\nQUJDREVGR0hJSktMTU5PUA=="))
	require.NoError(t, err)
	assert.Equal(t, []string{tokenOf("a"), "QUJDREVGR0hJSktMTU5PUA=="}, tokens)
	for text, want := range map[string]string{
		"\n": "no token", "\nSECRET": "line 2: a token has 16", "Bearer SECRET0123456789": "line 1: a token has only",
		strings.Repeat(tokenOf("SECRET")+"\n", maxTokens+1): "more than 100",
	} {
		_, err := ParseTokenFile([]byte(text))
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "SECRET")
	}
	_, err = NewTokens(tokens, nil, tokens[1:], nil)
	assert.EqualError(t, err, "daemon token 1 is also admin token 2; each role needs tokens of its own")
}

func FuzzTokenFile(f *testing.F) {
	f.Add([]byte("# old\n" + tokenOf("a") + "\r\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		tokens, err := ParseTokenFile(text)
		require.Equal(t, err == nil, len(tokens) > 0)
		for _, token := range tokens {
			require.Regexp(t, `^[!-~]{16,}$`, token)
		}
	})
}
