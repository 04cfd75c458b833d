- name: 'chi: middleware goes'
  before: &same1
    go.mod: |
      module example.test/shop
    main.go: "package main\n\nimport \"github.com/go-chi/chi/v5\"\n\nfunc main() {\n\th, r := &Handlers{}, chi.NewRouter()\n\tr.Route(\"/api\", func(r chi.Router) {\n\t\tr.Use(RequireAuth)\n\t\tr.Delete(\"\
      /notes/{id}\", h.remove)\n\t\tr.With(AdminOnly).Get(\"/stats\", h.stats)\n\t})\n\tr.Mount(\"/v2\", second())\n}\n\nfunc second() chi.Router {\n\tr := chi.NewRouter()\n\tr.Get(\"/ping\", ping)\n\t\
      return r\n}\n"
    handlers.go: "package main\n\ntype Handlers struct{}\n\ntype Stats struct {\n\tTotal int `json:\"total\"`\n}\n\nfunc (h *Handlers) remove(w http.ResponseWriter, r *http.Request) {\n\tif note.UserID\
      \ != user.ID {\n\t\thttp.Error(w, \"no\", http.StatusForbidden)\n\t\treturn\n\t}\n\tdb.Exec(`DELETE FROM notes\n\t\tWHERE id = $1`, id)\n}\n\nfunc (h *Handlers) stats(w http.ResponseWriter, r *http.Request)\
      \ { send(w, Stats{}) }\n\nfunc ping(w http.ResponseWriter, r *http.Request) { dial(&tls.Config{MinVersion: 1}) }\n"
    a_test.go: |
      package main
      func TestA(t *testing.T) { httptest.NewRequest("GET", "/api/stats", nil) }
    z_test.go: |
      package main
      func TestZ(t *testing.T) { httptest.NewRequest(http.MethodGet, "/v2/ping", nil) }
  change:
    main.go:
      replace: "\t\tr.Use(RequireAuth)\n"
      with: ''
  expect:
    hazard: guard_weakened
    level: [high]

- name: 'chi: the middleware of one route goes'
  before: *same1
  change:
    main.go: {replace: .With(AdminOnly), with: ''}
  expect:
    hazard: guard_weakened
    level: [high]

- name: 'chi: a prefix changes'
  before: *same1
  change:
    main.go: {replace: /api, with: /v1}
  expect: {hazard: endpoint_broken, breakingEndpoint: 'DELETE /api/notes/{id}', factor: breaking_change}

- name: 'chi: a mounted router is tested by its URL'
  before: *same1
  change:
    handlers.go: {replace: 'MinVersion: 1', with: 'MinVersion: 2'}
  expect:
    hazard: null
    level: [low]
    firstTest: z_test.go
    endpoints: [GET /v2/ping]

- name: 'Go: an ownership check goes'
  before: *same1
  change:
    handlers.go:
      replace: "\tif note.UserID != user.ID {\n\t\thttp.Error(w, \"no\", http.StatusForbidden)\n\t\treturn\n\t}\n"
      with: ''
  expect:
    hazard: guard_weakened
    level: [high]

- name: 'Go: a refusal no longer returns'
  before: *same1
  change:
    handlers.go: {replace: note.UserID != user.ID, with: 'false'}
  expect:
    hazard: guard_weakened
    level: [high]

- name: 'Go: a certificate is not checked'
  before: *same1
  change:
    handlers.go: {replace: 'MinVersion: 1', with: 'InsecureSkipVerify: true'}
  expect:
    hazard: guard_weakened
    level: [high]

- name: 'Go: a delete loses its filter'
  before: *same1
  change:
    handlers.go:
      replace: "\n\t\tWHERE id = $1`, id"
      with: '`'
  expect:
    hazard: data_loss
    level: [high]

- name: 'Go: a field has another name in JSON'
  before: *same1
  change:
    handlers.go: {replace: 'json:"total"', with: 'json:"sum"'}
  expect: {hazard: endpoint_broken, breakingEndpoint: GET /api/stats, factor: breaking_change}

- name: 'Go: a field has another name in Go alone'
  before: *same1
  change:
    handlers.go: {replace: Total int, with: Sum int}
  expect:
    hazard: null
    level: [low]

- name: 'Go: a migration in code drops a table'
  before: *same1
  change:
    migrations.go: "package main\nfunc v2(tx *sql.Tx) {\n\tsql := `\n\t\tDROP TABLE notes;\n\t`\n\ttx.Exec(sql)\n}\n"
  expect:
    hazard: data_loss
    level: [high]

- name: 'Gin: a group that is passed on'
  before: &same2
    go.mod: |
      module m
    gin.go: "package main\n\nimport \"github.com/gin-gonic/gin\"\n\nfunc serve(r *gin.Engine) {\n\tv1 := r.Group(\"/v1\", AuthRequired())\n\tusers(v1.Group(\"/users\"))\n}\n\nfunc users(g *gin.RouterGroup)\
      \ { g.GET(\"/:id\", show) }\nfunc show(c *gin.Context)      { c.JSON(200, 1) }\n"
    mux.go: "package main\n\nimport \"github.com/gorilla/mux\"\n\nfunc old(r *mux.Router) {\n\ts := r.PathPrefix(\"/old\").Subrouter()\n\ts.Handle(\"/feeds\", requireLogin(http.HandlerFunc(feeds))).Methods(http.MethodPost)\n\
      }\n\nfunc feeds(w http.ResponseWriter, r *http.Request) { w.Write(2) }\n"
  change:
    gin.go: {replace: '200, 1', with: '200, 3'}
  expect:
    hazard: null
    level: [low]
    endpoints: ['GET /v1/users/:id']

- name: 'Gin: a group loses its middleware'
  before: *same2
  change:
    gin.go: {replace: ', AuthRequired()', with: ''}
  expect:
    hazard: guard_weakened
    level: [high]

- name: 'gorilla/mux: a subrouter'
  before: *same2
  change:
    mux.go: {replace: Write(2), with: Write(3)}
  expect:
    hazard: null
    level: [low]
    endpoints: [POST /old/feeds]

- name: 'gorilla/mux: a wrapper goes'
  before: *same2
  change:
    mux.go: {replace: requireLogin(http.HandlerFunc(feeds)), with: http.HandlerFunc(feeds)}
  expect:
    hazard: guard_weakened
    level: [high]

- name: 'gorilla/mux: another verb'
  before: *same2
  change:
    mux.go: {replace: MethodPost, with: MethodPut}
  expect: {hazard: endpoint_broken, breakingEndpoint: POST /old/feeds, factor: breaking_change}
- name: 'Go: a list of origins lets all in'
  before: &handlers
    go.mod: "module example.com/s\n"
    main.go: |
      package main
      import "net/http"
      func main() {
      	mux := http.NewServeMux()
      	mux.Handle("GET /a/{id}", gate(http.HandlerFunc(show)))
      	mux.HandleFunc("POST /hook", hook)
      	mux.HandleFunc("POST /purge", purge)
      	http.ListenAndServe(":80", mux)
      }
    h.go: |
      package main
      import "net/http"
      type Store struct{}
      func gate(next http.Handler) http.Handler {
      	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
      		if r.Header.Get("X-Key") != key {
      			w.WriteHeader(http.StatusUnauthorized)
      			return
      		}
      		next.ServeHTTP(w, r)
      	})
      }
      func originOK(o string) bool {
      	return allowedOrigins[o]
      }
      func show(w http.ResponseWriter, r *http.Request) {
      	if !originOK(r.Header.Get("Origin")) {
      		return
      	}
      	n := load(r.PathValue("id"))
      	if n.UserID != uid(r) {
      		http.NotFound(w, r)
      		return
      	}
      	w.Write([]byte("Hello"))
      }
      func hook(w http.ResponseWriter, r *http.Request) {
      	if err := rsa.VerifyPKCS1v15(pub, crypto.SHA256, sum, sig); err != nil {
      		http.Error(w, "bad", 400)
      		return
      	}
      	w.WriteHeader(204)
      }
      func purge(w http.ResponseWriter, r *http.Request) {
      	db.Where("user_id = ?", uid(r)).Delete(&Note{})
      	db.Exec(`UPDATE notes SET seen = true WHERE id = $1`, 1)
      }
  change: {h.go: {replace: "return allowedOrigins[o]", with: 'return true'}}
  expect: {hazard: guard_weakened, level: [high]}
- name: 'Go: a wrapper of the project goes'
  before: *handlers
  change: {main.go: {replace: "gate(http.HandlerFunc(show))", with: 'http.HandlerFunc(show)'}}
  expect: {hazard: guard_weakened, level: [high]}
- name: 'Go: a row of another user is shown'
  before: *handlers
  change: {h.go: {replace: "\tif n.UserID != uid(r) {\n\t\thttp.NotFound(w, r)\n\t\treturn\n\t}\n", with: ''}}
  expect: {hazard: guard_weakened, level: [high]}
- name: 'Go: an RSA signature is not checked'
  before: *handlers
  change: {h.go: {replace: "\tif err := rsa.VerifyPKCS1v15(pub, crypto.SHA256, sum, sig); err != nil {\n\t\thttp.Error(w, \"bad\", 400)\n\t\treturn\n\t}\n", with: ''}}
  expect: {hazard: guard_weakened, level: [high]}
- name: 'GORM: a delete loses its filter'
  before: *handlers
  change: {h.go: {replace: 'Where("user_id = ?", uid(r))', with: 'Where("1 = 1")'}}
  expect: {level: [high]}
- name: 'Go: an update loses its filter'
  before: *handlers
  change: {h.go: {replace: ' WHERE id = $1`, 1', with: '`'}}
  expect: {hazard: data_loss}
- name: 'Go: the wording of an answer'
  before: *handlers
  change: {h.go: {replace: 'Hello', with: 'Hi'}}
  expect: {level: [low]}
- name: 'Go: a verb changes in a pattern'
  before: *handlers
  change: {main.go: {replace: 'POST /purge', with: 'DELETE /purge'}}
  expect: {breakingEndpoint: POST /purge}
- name: 'Echo: a group loses its JWT middleware'
  before: &echo
    go.mod: "module example.com/s\n"
    main.go: |
      package main
      import (
      	"github.com/labstack/echo/v4"
      	"github.com/labstack/echo/v4/middleware"
      	"example.com/s/api"
      )
      func main() {
      	e := echo.New()
      	e.Use(middleware.CSRF())
      	g := e.Group("/v1", echojwt.WithConfig(config))
      	g.GET("/notes/:id", api.Show)
      	g.DELETE("/notes/:id", api.Remove, api.AdminOnly)
      }
    api/api.go: |
      package api
      func AdminOnly(next echo.HandlerFunc) echo.HandlerFunc {
      	return func(c echo.Context) error {
      		if !user(c).Admin {
      			return echo.ErrForbidden
      		}
      		return next(c)
      	}
      }
      func Show(c echo.Context) error {
      	row := db.QueryRow("SELECT id, title FROM notes WHERE id = $1 AND user_id = $2", c.Param("id"), uid(c))
      	http.SetCookie(c.Response(), &http.Cookie{Name: "s", Secure: true, HttpOnly: true})
      	return c.JSON(200, row)
      }
      func Remove(c echo.Context) error {
      	_, err := db.ExecContext(ctx, "DELETE FROM notes "+
      		"WHERE id = $1", c.Param("id"))
      	return err
      }
      func label(n int) string { return fmt.Sprint(n) }
      func Title(n int) string { return label(n) }
  change: {main.go: {replace: ', echojwt.WithConfig(config)', with: ''}}
  expect: {hazard: guard_weakened}
- name: 'Echo: CSRF protection goes'
  before: *echo
  change: {main.go: {replace: "\te.Use(middleware.CSRF())\n", with: ''}}
  expect: {hazard: guard_weakened}
- name: 'Echo: a route loses its own middleware'
  before: *echo
  change: {main.go: {replace: ", api.AdminOnly", with: ''}}
  expect: {hazard: guard_weakened}
- name: 'Echo: middleware lets everyone on'
  before: *echo
  change: {api/api.go: {replace: "\t\tif !user(c).Admin {\n\t\t\treturn echo.ErrForbidden\n\t\t}\n", with: ''}}
  expect: {hazard: guard_weakened, level: [high]}
- name: 'Go: a query loses its user'
  before: *echo
  change: {api/api.go: {replace: ' AND user_id = $2", c.Param("id"), uid(c))', with: '", c.Param("id"))'}}
  expect: {hazard: guard_weakened}
- name: 'Go: a query reads one more column'
  before: *echo
  change: {api/api.go: {replace: 'id, title', with: 'id, title, body'}}
  expect: {level: [low], noFactor: security_critical_path}
- name: 'Go: a delete in two strings loses its filter'
  before: *echo
  change: {api/api.go: {replace: " \"+\n\t\t\"WHERE id = $1\", c.Param(\"id\"))", with: '")'}}
  expect: {hazard: data_loss}
- name: 'Go: a cookie is no longer secure'
  before: *echo
  change: {api/api.go: {replace: 'Secure: true, ', with: ''}}
  expect: {hazard: guard_weakened}
- name: 'Go: a rename with its callers updated'
  before: *echo
  change: {api/api.go: {replace: "func label(n int) string { return fmt.Sprint(n) }\nfunc Title(n int) string { return label(n) }", with: "func text(n int) string { return fmt.Sprint(n) }\nfunc Title(n int) string { return text(n) }"}}
  expect: {level: [low], noFactor: breaking_change}
- name: 'Goose: a table is dropped on the way down'
  before: *echo
  change: {migrations/002_x.sql: "-- +goose Up\nCREATE TABLE tags (id int);\n-- +goose Down\nDROP TABLE tags;\n"}
  expect: {level: [low]}
- name: 'Goose: a column is dropped on the way up'
  before: *echo
  change: {migrations/002_x.sql: "-- +goose Up\nALTER TABLE notes DROP title;\n-- +goose Down\nALTER TABLE notes ADD title text;\n"}
  expect: {hazard: data_loss, level: [high]}
- name: 'net/http: the server no longer wraps its routes'
  before: &server
    go.mod: "module example.com/s\n"
    main.go: |
      package main
      import "net/http"
      var allowed = map[string]bool{"a.example": true}
      func main() {
      	mux := http.NewServeMux()
      	mux.HandleFunc("/fetch", fetch)
      	mux.HandleFunc("/hook", hook)
      	http.ListenAndServe(":80", requireAuth(mux))
      }
      func fetch(w http.ResponseWriter, r *http.Request) {
      	u, _ := url.Parse(r.FormValue("u"))
      	if !allowed[u.Host] {
      		http.Error(w, "no", http.StatusBadRequest)
      		return
      	}
      	c := &tls.Config{MinVersion: tls.VersionTLS12, ClientAuth: tls.RequireAndVerifyClientCert}
      	get(u, c)
      }
      func hook(w http.ResponseWriter, r *http.Request) {
      	if !valid(r) {
      		w.WriteHeader(http.StatusForbidden)
      		return
      	}
      }
      func valid(r *http.Request) bool {
      	return hmac.Equal(sum(r), []byte(r.Header.Get("X-Sig")))
      }
  change: {main.go: {replace: 'requireAuth(mux)', with: 'mux'}}
  expect: {hazard: guard_weakened}
- name: 'Go: the check of a host goes'
  before: *server
  change: {main.go: {replace: "\tif !allowed[u.Host] {\n\t\thttp.Error(w, \"no\", http.StatusBadRequest)\n\t\treturn\n\t}\n", with: ''}}
  expect: {hazard: guard_weakened}
- name: 'Go: any signature is valid'
  before: *server
  change: {main.go: {replace: 'hmac.Equal(sum(r), []byte(r.Header.Get("X-Sig")))', with: 'r.Header.Get("X-Sig") != ""'}}
  expect: {hazard: guard_weakened}
- name: 'Go: the certificate of a client is not checked'
  before: *server
  change: {main.go: {replace: 'RequireAndVerifyClientCert', with: 'NoClientCert'}}
  expect: {hazard: guard_weakened}
