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
