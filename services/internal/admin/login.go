package admin

import (
	"crypto/hmac"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"
)

const (
	loginPath  = "/ui/login"
	logoutPath = "/ui/logout"
	stylePath  = "/ui/static/style.css"

	cookieName      = "thermocline_session"
	sessionLifetime = 12 * time.Hour
	maxFormBytes    = 32 << 10
)

var (
	//go:embed login.html
	loginText string
	loginPage = template.Must(template.New("login").Parse(loginText))
)

// isPage reports whether the cookie is good for a request. No cookie's Path can say that, so it is checked here.
func isPage(r *http.Request) bool { return isPagePath(r.URL.EscapedPath()) }

func isPagePath(path string) bool { return path == "/" || strings.HasPrefix(path, "/ui/") }

// session is the cookie's value. It needs no state, so it is good at every process that has the token,
// and for only as long as that has.
func (t token) session(expires int64) string {
	text := strconv.FormatInt(expires, 10)
	mac := hmac.New(sha256.New, t.digest[:])
	mac.Write([]byte("session until " + text))
	return text + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

func (t token) maySignIn() bool { return t.role == adminRole || t.role == readRole }

func (tokens Tokens) ofSession(r *http.Request) (found token) {
	cookie, err := r.Cookie(cookieName)
	if err != nil {
		return found
	}
	text, _, _ := strings.Cut(cookie.Value, ".")
	expires, err := strconv.ParseInt(text, 10, 64)
	if err != nil || expires <= time.Now().Unix() {
		return found
	}
	for _, known := range tokens {
		if known.maySignIn() && hmac.Equal([]byte(cookie.Value), []byte(known.session(expires))) {
			found = known
		}
	}
	return found
}

func setSession(w http.ResponseWriter, r *http.Request, value string, seconds int) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName, Value: value, Path: "/", MaxAge: seconds, HttpOnly: true,
		SameSite: http.SameSiteLaxMode, // so that a link in an alert opens its page
		Secure:   r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https",
	})
}

func sendToLogin(w http.ResponseWriter, r *http.Request) {
	target := loginPath
	if isRead(r) && r.URL.RequestURI() != "/" {
		target += "?next=" + url.QueryEscape(r.URL.RequestURI())
	}
	http.Redirect(w, r, target, http.StatusSeeOther)
}

// nextPage keeps the form from sending a browser anywhere but to one of our pages.
func nextPage(text string) string {
	next, err := url.Parse(text)
	if err != nil || !strings.HasPrefix(text, "/") || next.Host != "" || !isPagePath(path.Clean(next.Path)) || !isPagePath(next.EscapedPath()) {
		return "/"
	}
	return next.RequestURI()
}

func (s *Server) serveLoginForm(w http.ResponseWriter, r *http.Request) {
	next := nextPage(r.URL.Query().Get("next"))
	if len(s.Tokens.Or(nil)) == 0 {
		http.Redirect(w, r, next, http.StatusSeeOther)
		return
	}
	showLoginForm(w, http.StatusOK, next, "")
}

func showLoginForm(w http.ResponseWriter, status int, next, fault string) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'")
	w.WriteHeader(status)
	_ = loginPage.Execute(w, struct{ Next, Fault string }{next, fault}) // only the connection can fail
}

func (s *Server) signIn(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	held, next := s.Tokens.Or(nil).find(strings.TrimSpace(r.PostFormValue("token"))), nextPage(r.PostFormValue("next"))
	if !held.maySignIn() {
		s.refusals.WithLabelValues("no_token").Inc()
		showLoginForm(w, http.StatusUnauthorized, next, "That is not an admin or read token of this address.")
		return
	}
	setSession(w, r, held.session(time.Now().Add(sessionLifetime).Unix()), int(sessionLifetime.Seconds()))
	http.Redirect(w, r, next, http.StatusSeeOther)
}

func (s *Server) signOut(w http.ResponseWriter, r *http.Request) {
	setSession(w, r, "", -1)
	http.Redirect(w, r, loginPath, http.StatusSeeOther)
}
