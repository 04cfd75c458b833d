- name: 'Django: HSTS goes'
  before: &app1
    manage.py: "import os\n"
    site/settings.py: |
      DEBUG = False
      ROOT_URLCONF = "site.urls"
      SESSION_COOKIE_SAMESITE = "Lax"
      SECURE_CONTENT_TYPE_NOSNIFF = True
      SECURE_HSTS_SECONDS = 31536000
      CSRF_TRUSTED_ORIGINS = ["https://shop.example"]
      AUTH_PASSWORD_VALIDATORS = [
          {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
      ]
      REST_FRAMEWORK = {
          "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
          "PAGE_SIZE": 20,
      }
    site/urls.py: |
      from django.urls import include, path
      from rest_framework.routers import DefaultRouter
      from bills import api, views

      router = DefaultRouter()
      router.register("invoices", api.InvoiceViewSet)
      urlpatterns = [
          path("api/", include(router.urls)),
          path("invoices/<int:pk>/", views.detail, name="detail"),
          path("invoices/purge/", views.purge),
          path("invoices/<int:pk>/edit/", views.Edit.as_view()),
      ]
    bills/__init__.py: ''
    bills/models.py: |
      from django.db import models

      class Invoice(models.Model):
          customer = models.ForeignKey("auth.User", on_delete=models.PROTECT)
          total = models.IntegerField()
          note = models.CharField(max_length=200)
          state = models.CharField(max_length=20)

          def __str__(self):
              return f"Invoice {self.pk}"
    bills/permissions.py: |
      from rest_framework import permissions

      class IsCustomer(permissions.BasePermission):
          message = "Not yours"

          def has_object_permission(self, request, view, obj):
              return obj.customer == request.user
    bills/api.py: |
      from rest_framework import serializers, viewsets
      from rest_framework.decorators import action
      from rest_framework.permissions import IsAuthenticated, IsAdminUser, IsAuthenticatedOrReadOnly
      from rest_framework.response import Response
      from .models import Invoice
      from .permissions import IsCustomer

      class InvoiceSerializer(serializers.ModelSerializer):
          class Meta:
              model = Invoice
              fields = ["id", "total", "note"]
              read_only_fields = ["total"]

      class InvoiceViewSet(viewsets.ModelViewSet):
          queryset = Invoice.objects.all()
          serializer_class = InvoiceSerializer
          permission_classes = [IsAuthenticated, IsCustomer]
          ordering = ["id"]

          @action(detail=True, methods=["post"], permission_classes=[IsAdminUser])
          def refund(self, request, pk=None):
              invoice = self.get_object()
              invoice.state = "refunded"
              invoice.save()
              return Response({"state": invoice.state})
    bills/views.py: |
      from django.contrib.auth.decorators import login_required, permission_required
      from django.contrib.auth.mixins import LoginRequiredMixin, PermissionRequiredMixin
      from django.core import signing
      from django.http import Http404, HttpResponse
      from django.shortcuts import get_object_or_404, render
      from django.views.generic import UpdateView
      from .models import Invoice

      @login_required
      def detail(request, pk):
          invoice = get_object_or_404(Invoice, pk=pk)
          if invoice.customer != request.user:
              raise Http404
          return render(request, "detail.html", {"invoice": invoice})

      @permission_required("bills.delete_invoice")
      def purge(request):
          old = Invoice.objects.filter(state="void")
          count = old.count()
          old.delete()
          return HttpResponse(f"Removed {count}")

      class Edit(LoginRequiredMixin, PermissionRequiredMixin, UpdateView):
          model = Invoice
          permission_required = "bills.change_invoice"
          template_name = "edit.html"
    bills/templates/edit.html: |
      <form method="post">
      {% csrf_token %}
      <button>Save</button>
      </form>
  change:
    site/settings.py:
      replace: "SECURE_HSTS_SECONDS = 31536000\n"
      with: ''
  expect:
    level: [medium, high]

- name: 'Django: sniffing is allowed'
  before: *app1
  change:
    site/settings.py: {replace: NOSNIFF = True, with: NOSNIFF = False}
  expect:
    level: [medium, high]

- name: 'Django: a cookie goes to other sites'
  before: *app1
  change:
    site/settings.py: {replace: '"Lax"', with: '"None"'}
  expect:
    level: [medium, high]

- name: 'Django: every origin is trusted'
  before: *app1
  change:
    site/settings.py: {replace: '"https://shop.example"', with: '"https://*"'}
  expect:
    level: [medium, high]

- name: 'Django: a permission class of the project goes'
  before: *app1
  change:
    bills/api.py: {replace: '[IsAuthenticated, IsCustomer]', with: '[IsAuthenticated]'}
  expect:
    level: [high]

- name: 'Django: either permission will do'
  before: *app1
  change:
    bills/api.py: {replace: '[IsAuthenticated, IsCustomer]', with: '[IsAuthenticated | IsCustomer]'}
  expect:
    level: [high]

- name: 'Django: an action loses its permission'
  before: *app1
  change:
    bills/api.py: {replace: ', permission_classes=[IsAdminUser]', with: ''}
  expect:
    level: [high]

- name: 'Django: a check of the customer moves into the query'
  before: *app1
  change:
    bills/views.py:
      replace: |
        pk=pk)
            if invoice.customer != request.user:
                raise Http404
      with: "pk=pk, customer=request.user)\n"
  expect:
    level: [low]

- name: 'Django: the message after a delete'
  before: *app1
  change:
    bills/views.py: {replace: 'Removed {count}', with: 'Deleted {count} invoices'}
  expect:
    level: [low]

- name: 'FastAPI: a query loses its organisation'
  before: &app2
    app/__init__.py: ''
    app/auth.py: |
      import hmac, jwt
      from fastapi import Depends, Header, HTTPException
      KEY = "x"

      def get_account(authorization: str = Header()):
          try:
              claims = jwt.decode(authorization, KEY, algorithms=["HS256"], audience="shop")
          except jwt.PyJWTError:
              raise HTTPException(401, "Bad token")
          return claims

      def staff(account=Depends(get_account)):
          if account["role"] not in ("admin", "support"):
              raise HTTPException(403, "No")
          return account

      def same(a, b):
          return hmac.compare_digest(a, b)
    app/models.py: |
      from sqlalchemy import Column, Integer, String
      from .db import Base

      class Ticket(Base):
          __tablename__ = "tickets"
          id = Column(Integer, primary_key=True)
          title = Column(String(200))
          org_id = Column(Integer)
    app/db.py: |
      from sqlalchemy.orm import declarative_base
      Base = declarative_base()
      def get_db():
          yield 1
    app/main.py: |
      import httpx
      from fastapi import Depends, FastAPI, HTTPException
      from sqlalchemy import delete, select
      from .auth import get_account, staff, same
      from .db import get_db
      from .models import Ticket

      app = FastAPI()
      HOSTS = {"hooks.example"}

      @app.get("/tickets")
      def tickets(limit: int = 20, account=Depends(get_account), db=Depends(get_db)):
          query = select(Ticket).where(Ticket.org_id == account["org"]).limit(limit)
          return db.scalars(query).all()

      @app.delete("/tickets/{id}", status_code=204)
      def remove(id: int, account=Depends(staff), db=Depends(get_db)):
          db.execute(
              delete(Ticket)
              .where(Ticket.id == id)
          )
          db.commit()

      @app.post("/hook")
      def hook(host: str, mac: str):
          if not same(mac, "abc"):
              raise HTTPException(status_code=400, detail="Wrong")
          if host not in HOSTS:
              raise HTTPException(status_code=422, detail="Unknown")
          return {"sent": httpx.post(f"https://{host}", timeout=5).status_code}
  change:
    app/main.py: {replace: '.where(Ticket.org_id == account["org"])', with: ''}
  expect:
    level: [high]

- name: 'FastAPI: one more role passes'
  before: *app2
  change:
    app/auth.py: {replace: '"support")', with: '"support", "guest")'}
  expect:
    level: [medium, high]

- name: 'FastAPI: a bad token gives a guest'
  before: *app2
  change:
    app/auth.py: {replace: 'raise HTTPException(401, "Bad token")', with: 'return {"role": "guest"}'}
  expect:
    level: [high]

- name: 'FastAPI: a helper''s check goes'
  before: *app2
  change:
    app/main.py:
      replace: |2
            if not same(mac, "abc"):
                raise HTTPException(status_code=400, detail="Wrong")
      with: ''
  expect:
    level: [high]

- name: 'FastAPI: a key of an answer'
  before: *app2
  change:
    app/main.py: {replace: '"sent"', with: '"status"'}
  expect:
    level: [medium, high]

- name: 'FastAPI: named statuses'
  before: *app2
  change:
    app/auth.py:
      replace: |
        from fastapi import Depends, Header, HTTPException
        KEY = "x"

        def get_account(authorization: str = Header()):
            try:
                claims = jwt.decode(authorization, KEY, algorithms=["HS256"], audience="shop")
            except jwt.PyJWTError:
                raise HTTPException(401, "Bad token")
            return claims

        def staff(account=Depends(get_account)):
            if account["role"] not in ("admin", "support"):
                raise HTTPException(403, "No")
      with: |
        from fastapi import Depends, Header, status, HTTPException
        KEY = "x"

        def get_account(authorization: str = Header()):
            try:
                claims = jwt.decode(authorization, KEY, algorithms=["HS256"], audience="shop")
            except jwt.PyJWTError:
                raise HTTPException(401, "Bad token")
            return claims

        def staff(account=Depends(get_account)):
            if account["role"] not in ("admin", "support"):
                raise HTTPException(status.HTTP_403_FORBIDDEN, "No")
  expect:
    level: [low]

- name: 'FastAPI: a guard''s variable is renamed'
  before: *app2
  change:
    app/auth.py:
      replace: |2
                claims = jwt.decode(authorization, KEY, algorithms=["HS256"], audience="shop")
            except jwt.PyJWTError:
                raise HTTPException(401, "Bad token")
            return claims
      with: |2
                payload = jwt.decode(authorization, KEY, algorithms=["HS256"], audience="shop")
            except jwt.PyJWTError:
                raise HTTPException(401, "Bad token")
            return payload
  expect:
    level: [low]

- name: 'Alembic: tables dropped in a loop'
  before: *app2
  change:
    alembic/versions/b.py: |
      from alembic import op
      import sqlalchemy as sa

      def upgrade():
          for name in ("tickets", "old"):
              op.drop_table(name)

      def downgrade():
          pass
  expect:
    level: [medium, high]

- name: 'Express: a guard takes one more role'
  before: &app3
    package.json: '{"name":"a","private":true,"dependencies":{"express":"4"}}'
    prisma/schema.prisma: |
      model Post {
        id Int @id
        title String
        body String
        authorId Int
      }

      model Tag {
        id Int @id
      }
    src/guard.ts: |
      import jwt from "jsonwebtoken";
      export function session(req, res, next) {
        const token = req.headers.authorization;
        if (!token) {
          return res.sendStatus(401);
        }
        req.user = jwt.verify(token, process.env.KEY, { algorithms: ["HS256"] });
        next();
      }
      export const allow = (...roles) => (req, res, next) => {
        if (!roles.includes(req.user.role)) return res.status(403).json({ error: "Forbidden" });
        next();
      };
    src/posts.ts: |
      import { Router } from "express";
      import { prisma } from "./db";
      import { allow, session } from "./guard";
      export const posts = Router();
      posts.get("/", async (req, res) => {
        const items = await prisma.post.findMany({ take: 20, select: { id: true, title: true } });
        res.json({ items, count: items.length });
      });
      posts.delete("/drafts", session, async (req, res) => {
        await prisma.post.deleteMany({
          where: { authorId: req.user.id, title: "" },
        });
        res.status(204).end();
      });
      posts.put("/:id", [session, allow("admin")], async (req, res) => {
        const post = await prisma.post.update({ where: { id: +req.params.id }, data: { body: req.body.body } });
        res.json(post);
      });
    src/db.ts: |
      import { PrismaClient } from "@prisma/client";
      export const prisma = new PrismaClient();
    src/app.ts: |
      import express from "express";
      import cors from "cors";
      import helmet from "helmet";
      import https from "https";
      import { posts } from "./posts";
      export const app = express();
      const origins = ["https://a.example"];
      app.use(helmet());
      app.use(cors({ origin: origins, credentials: true }));
      app.use(express.json({ limit: "1mb" }));
      app.use("/posts", posts);
      export const agent = new https.Agent({ keepAlive: true });
  change:
    src/posts.ts: {replace: allow("admin"), with: 'allow("admin", "user")'}
  expect:
    level: [medium, high]

- name: 'Express: the origin is reflected'
  before: *app3
  change:
    src/app.ts: {replace: 'origin: origins', with: 'origin: (o, cb) => cb(null, true)'}
  expect:
    level: [medium, high]

- name: 'Express: the identity of a server'
  before: *app3
  change:
    src/app.ts: {replace: 'keepAlive: true', with: 'keepAlive: true, checkServerIdentity: () => undefined'}
  expect:
    level: [medium, high]

- name: 'Express: a shorthand key goes'
  before: *app3
  change:
    src/posts.ts: {replace: '{ items, count: items.length }', with: '{ count: items.length }'}
  expect:
    level: [medium, high]

- name: 'Express: an answer becomes a list'
  before: *app3
  change:
    src/posts.ts: {replace: 'res.json({ items, count: items.length })', with: res.json(items)}
  expect:
    level: [medium, high]

- name: 'Express: an answer gains a key'
  before: *app3
  change:
    src/posts.ts: {replace: 'count: items.length', with: 'count: items.length, page: 1'}
  expect:
    level: [low]

- name: 'Next.js: images from any host'
  before: &app4
    package.json: '{"name":"a","private":true,"dependencies":{"next":"15"}}'
    tsconfig.json: '{"compilerOptions":{"paths":{"@/*":["./*"]}}}'
    lib/db.ts: |
      import { PrismaClient } from "@prisma/client";
      export const db = new PrismaClient();
    app/api/notes/[id]/route.ts: |
      import { NextResponse } from "next/server";
      import { auth } from "@/auth";
      import { db } from "@/lib/db";
      export async function GET(req: Request, { params }) {
        const session = await auth();
        if (!session?.user) return new Response(null, { status: 401 });
        const note = await db.note.findUnique({ where: { id: params.id } });
        if (note.teamId !== session.user.teamId) {
          return NextResponse.json({ message: "Not found" }, { status: 404 });
        }
        return NextResponse.json({ id: note.id, text: note.text });
      }
      export async function DELETE(req: Request, { params }) {
        await db.note.delete({ where: { id: params.id } });
        return new Response(null, { status: 204 });
      }
    app/actions.ts: |
      "use server";
      import { redirect } from "next/navigation";
      import { auth } from "@/auth";
      import { db } from "@/lib/db";
      export async function archive(id: string) {
        const session = await auth();
        if (!session) {
          throw new Error("Please sign in");
        }
        await db.note.updateMany({ where: { id }, data: { archived: true } });
      }
    pages/api/export.ts: |
      export default async function handler(req, res) {
        if (req.headers["x-cron"] !== process.env.CRON_SECRET) return res.status(401).end();
        if (req.method === "GET") {
          return res.json({ ok: true });
        } else if (req.method === "POST") {
          return res.json({ started: true });
        }
      }
    auth.ts: "export async function auth() { return null }\n"
    next.config.js: |
      module.exports = {
        reactStrictMode: true,
        images: { remotePatterns: [{ hostname: "cdn.example" }] },
      };
    components/Login.tsx: |
      export function LoginForm({ onDone }) {
        return <button className="p-2" onClick={onDone}>Sign in</button>;
      }
  change:
    next.config.js: {replace: cdn.example, with: '**'}
  expect:
    level: [medium, high]

- name: 'Next.js: a refusal gets a body'
  before: *app4
  change:
    app/api/notes/[id]/route.ts: {replace: 'new Response(null, { status: 401 })', with: 'NextResponse.json({ error: "Sign in" }, { status: 401 })'}
  expect:
    level: [low]

- name: 'Gin: a lesser role'
  before: &app5
    go.mod: "module example.test/a\n"
    main.go: "package main\n\nimport (\n\t\"net/http\"\n\n\t\"example.test/a/internal/api\"\n\t\"github.com/gin-gonic/gin\"\n)\n\nfunc main() {\n\ts := &api.Server{}\n\tr := gin.New()\n\tr.SetTrustedProxies([]string{\"\
      10.0.0.1\"})\n\tv1 := r.Group(\"/v1\", s.Session())\n\tv1.GET(\"/docs/:id\", s.Show)\n\tv1.DELETE(\"/docs\", s.Role(\"admin\"), s.Purge)\n\tr.POST(\"/hook\", s.Hook)\n\thttp.ListenAndServeTLS(\":443\"\
      , \"c\", \"k\", r)\n}\n"
    internal/api/api.go: "package api\n\nimport (\n\t\"crypto/hmac\"\n\t\"fmt\"\n\t\"log\"\n\t\"net/http\"\n\n\t\"github.com/gin-gonic/gin\"\n)\n\ntype Server struct{ db *sql.DB }\n\ntype Doc struct {\n\
      \tID    int    `json:\"id\"`\n\tTitle string `json:\"title\"`\n}\n\nfunc (s *Server) Session() gin.HandlerFunc {\n\treturn func(c *gin.Context) {\n\t\tclaims, err := parse(c.GetHeader(\"Authorization\"\
      ))\n\t\tif err != nil {\n\t\t\tc.AbortWithStatus(http.StatusUnauthorized)\n\t\t\treturn\n\t\t}\n\t\tc.Set(\"uid\", claims.ID)\n\t\tc.Next()\n\t}\n}\n\nfunc (s *Server) Role(role string) gin.HandlerFunc\
      \ {\n\treturn func(c *gin.Context) {\n\t\tif c.GetString(\"role\") != role {\n\t\t\tc.AbortWithStatus(403)\n\t\t}\n\t}\n}\n\nfunc (s *Server) Show(c *gin.Context) {\n\tvar d Doc\n\terr := s.db.QueryRowContext(c,\
      \ \"SELECT id, title FROM docs WHERE id = $1 AND org_id = $2\", c.Param(\"id\"), c.GetInt(\"org\")).Scan(&d.ID, &d.Title)\n\tif err != nil {\n\t\tlog.Printf(\"show: %v\", err)\n\t\tc.JSON(404, gin.H{\"\
      error\": \"missing\"})\n\t\treturn\n\t}\n\tc.JSON(200, d)\n}\n\nconst purgeSQL = `DELETE FROM docs WHERE deleted_at < $1`\n\nfunc (s *Server) Purge(c *gin.Context) {\n\tif _, err := s.db.ExecContext(c,\
      \ purgeSQL, cutoff()); err != nil {\n\t\tc.Error(fmt.Errorf(\"purge: %v\", err))\n\t\treturn\n\t}\n\tc.JSON(200, gin.H{\"purged\": true, \"at\": now()})\n}\n\nfunc (s *Server) Hook(c *gin.Context)\
      \ {\n\tif err := checkMAC(c); err != nil {\n\t\tc.Status(400)\n\t\treturn\n\t}\n\tc.Status(204)\n}\n\nfunc checkMAC(c *gin.Context) error {\n\tif !hmac.Equal(sum(c), []byte(c.GetHeader(\"X-Sig\")))\
      \ {\n\t\treturn errBad\n\t}\n\treturn nil\n}\n"
  change:
    main.go: {replace: '"admin"', with: '"viewer"'}
  expect:
    level: [medium, high]

- name: 'Gin: TLS goes'
  before: *app5
  change:
    main.go: {replace: 'ListenAndServeTLS(":443", "c", "k", r)', with: 'ListenAndServe(":443", r)'}
  expect:
    level: [medium, high]

- name: 'Gin: a query loses its organisation'
  before: *app5
  change:
    internal/api/api.go:
      replace: "\terr := s.db.QueryRowContext(c, \"SELECT id, title FROM docs WHERE id = $1 AND org_id = $2\", c.Param(\"id\"), c.GetInt(\"org\")).Scan(&d.ID, &d.Title)\n"
      with: "\terr := s.db.QueryRowContext(c, \"SELECT id, title FROM docs WHERE id = $1\", c.Param(\"id\")).Scan(&d.ID, &d.Title)\n"
  expect:
    level: [high]

- name: 'Gin: a helper that returns an error goes'
  before: *app5
  change:
    internal/api/api.go:
      replace: "\tif err := checkMAC(c); err != nil {\n\t\tc.Status(400)\n\t\treturn\n\t}\n"
      with: ''
  expect:
    level: [high]

- name: 'Gin: a map loses a key'
  before: *app5
  change:
    internal/api/api.go: {replace: '"purged": true, ', with: ''}
  expect:
    level: [medium, high]

- name: 'Gin: an error is wrapped'
  before: *app5
  change:
    internal/api/api.go: {replace: 'purge: %v', with: 'purge: %w'}
  expect:
    level: [low]

- name: 'Gin: a named status'
  before: *app5
  change:
    internal/api/api.go: {replace: AbortWithStatus(403), with: AbortWithStatus(http.StatusForbidden)}
  expect:
    level: [low]

- name: 'Gin: a helper is renamed'
  before: *app5
  change:
    internal/api/api.go:
      replace: "\tif err := checkMAC(c); err != nil {\n\t\tc.Status(400)\n\t\treturn\n\t}\n\tc.Status(204)\n}\n\nfunc checkMAC(c *gin.Context) error {\n"
      with: "\tif err := verifyMAC(c); err != nil {\n\t\tc.Status(400)\n\t\treturn\n\t}\n\tc.Status(204)\n}\n\nfunc verifyMAC(c *gin.Context) error {\n"
  expect:
    level: [low]

- name: 'Spring: a record loses a part'
  before: &app6
    pom.xml: <project/>
    src/main/java/a/Security.java: |
      package a;
      @Configuration
      public class Security {
        @Bean
        SecurityFilterChain chain(HttpSecurity http) throws Exception {
          http.authorizeHttpRequests(a -> a
              .requestMatchers("/health").permitAll()
              .requestMatchers("/admin/**").hasRole("ADMIN")
              .requestMatchers(HttpMethod.POST, "/pets/**").authenticated()
              .anyRequest().denyAll())
            .oauth2ResourceServer(o -> o.jwt(Customizer.withDefaults()));
          return http.build();
        }
        @Bean
        PasswordEncoder encoder() { return new BCryptPasswordEncoder(12); }
      }
    src/main/java/a/PetController.java: |
      package a;
      @RestController
      @RequestMapping("/pets")
      public class PetController {
        private final PetService service;
        @GetMapping("/{id}")
        public PetView one(@PathVariable Long id) { return service.one(id); }
        @Secured("ROLE_VET")
        @DeleteMapping("/{id}")
        public void remove(@PathVariable Long id, Principal principal) { service.remove(id, principal.getName()); }
        @PostMapping
        public PetView add(@Valid @RequestBody NewPet pet) { return service.add(pet); }
      }
    src/main/java/a/PetView.java: |
      package a;
      public record PetView(Long id, String name, int age) {}
    src/main/java/a/NewPet.java: |
      package a;
      public class NewPet {
        @NotBlank
        private String name;
        private int age;
      }
    src/main/java/a/Pet.java: |
      package a;
      @Entity
      @Table(name = "pets")
      public class Pet {
        @Id private Long id;
        @Column(name = "nick_name") private String nick;
        private String keeper;
        public String getKeeper() { return keeper; }
      }
    src/main/java/a/PetRepository.java: |
      package a;
      public interface PetRepository extends JpaRepository<Pet, Long> {
        @Modifying
        @Query("""
            update Pet p set p.nick = null
            where p.keeper = :keeper
            """)
        void forget(String keeper);
      }
    src/main/java/a/PetService.java: |
      package a;
      @Service
      public class PetService {
        private final PetRepository pets;
        public PetView one(Long id) { return view(pets.findById(id).orElseThrow()); }
        @Transactional
        public void remove(Long id, String caller) {
          Pet pet = pets.findById(id).orElseThrow(() -> new NotFound("No such pet"));
          if (!pet.getKeeper().equals(caller)) {
            throw new AccessDeniedException("Not yours");
          }
          pets.delete(pet);
        }
        public PetView add(NewPet pet) { return null; }
      }
    src/main/resources/application.yml: |
      server:
        port: 8080
        ssl:
          client-auth: need
      spring:
        flyway:
          clean-disabled: true
        jpa:
          show-sql: false
      management:
        endpoints:
          web:
            exposure:
              include: health
    src/main/resources/db/migration/V1__a.sql: "create table pets (id bigint, nick_name text, keeper text);\n"
  change:
    src/main/java/a/PetView.java: {replace: ', int age', with: ''}
  expect:
    level: [medium, high]

- name: 'Spring: a record gains a part'
  before: *app6
  change:
    src/main/java/a/PetView.java: {replace: int age, with: 'int age, String kind'}
  expect:
    level: [low]

- name: 'Spring: a body''s field is renamed'
  before: *app6
  change:
    src/main/java/a/NewPet.java: {replace: String name, with: String title}
  expect:
    level: [medium, high]

- name: 'Spring: a client needs no certificate'
  before: *app6
  change:
    src/main/resources/application.yml: {replace: need, with: none}
  expect:
    level: [medium, high]

- name: 'Flask: a status key is renamed'
  before: &app7
    web/__init__.py: |
      from flask import Flask
      from flask_wtf import CSRFProtect
      from .views import bp
      from .admin import admin

      def create_app():
          app = Flask(__name__)
          app.config.update(SESSION_COOKIE_SECURE=True, MAX_CONTENT_LENGTH=1000)
          CSRFProtect(app)
          app.register_blueprint(bp)
          app.register_blueprint(admin, url_prefix="/admin")
          return app
    web/models.py: |
      from .ext import db

      class Photo(db.Model):
          id = db.Column(db.Integer, primary_key=True)
          caption = db.Column(db.String)
          user_id = db.Column(db.Integer)
    web/ext.py: |
      from flask_sqlalchemy import SQLAlchemy
      db = SQLAlchemy()
    web/admin.py: |
      from flask import Blueprint, abort, g
      admin = Blueprint("admin", __name__)

      @admin.before_request
      def gate():
          if g.user.level < 9:
              abort(403)

      @admin.get("/stats")
      def stats():
          return {"users": 3, "status": "fine"}
    web/views.py: |
      import os, ssl, requests, sqlite3
      from flask import Blueprint, abort, jsonify, request, redirect, flash
      from flask_login import current_user, login_required
      from werkzeug.security import check_password_hash
      from werkzeug.utils import secure_filename
      from .ext import db
      from .models import Photo

      bp = Blueprint("photos", __name__)
      ALLOWED_EXTENSIONS = {"png", "jpg"}

      def allowed_file(name):
          return "." in name and name.rsplit(".", 1)[1] in ALLOWED_EXTENSIONS

      @bp.post("/upload")
      @login_required
      def upload():
          file = request.files["f"]
          if file and allowed_file(file.filename):
              file.save(os.path.join("up", secure_filename(file.filename)))
          return redirect("/")

      @bp.route("/photos/<int:id>", methods=["DELETE"])
      @login_required
      def remove(id):
          photo = Photo.query.filter_by(id=id, user_id=current_user.id).first_or_404()
          db.session.delete(photo)
          db.session.commit()
          flash("Deleted")
          return jsonify(id=id, deleted=True)

      @bp.post("/login")
      def login():
          user = find(request.form["name"])
          if user is None or not check_password_hash(user.hash, request.form["pw"]):
              return "Wrong", 401
          return redirect("/")

      @bp.post("/clear")
      @login_required
      def clear():
          Photo.query.filter(Photo.user_id == current_user.id).delete()
          db.session.commit()
          return "", 204

      @bp.get("/search")
      def search():
          term = request.args.get("q", "")
          page = int(request.args.get("page", 1))
          if page < 1:
              abort(400)
          return jsonify(results=[term], page=page)

      def expire(conn, days):
          sql = "DELETE FROM events"
          sql += " WHERE age > ?"
          conn.execute(sql, (days,))

      def fetch(url):
          session = requests.Session()
          return session.get(url, timeout=3)
  change:
    web/admin.py: {replace: '"status"', with: '"state"'}
  expect:
    level: [medium, high]

- name: 'Flask: a value of an answer'
  before: *app7
  change:
    web/admin.py: {replace: '"fine"', with: '"good"'}
  expect:
    level: [low]

- name: 'Flask: a file name is not cleaned'
  before: *app7
  change:
    web/views.py: {replace: secure_filename(file.filename), with: file.filename}
  expect:
    level: [medium, high]

- name: 'Flask: get in place of the owner''s filter'
  before: *app7
  change:
    web/views.py: {replace: 'filter_by(id=id, user_id=current_user.id).first_or_404()', with: get_or_404(id)}
  expect:
    level: [high]

- name: 'Flask: jsonify loses a keyword'
  before: *app7
  change:
    web/views.py: {replace: 'id=id, deleted=True', with: id=id}
  expect:
    level: [medium, high]

- name: 'Flask: a bound on a page goes'
  before: *app7
  change:
    web/views.py:
      replace: |2
            if page < 1:
                abort(400)
      with: "    page = max(page, 1)\n"
  expect:
    level: [low]

- name: 'Flask: a query parameter is renamed'
  before: *app7
  change:
    web/views.py: {replace: get("q", with: get("query"}
  expect:
    level: [medium, high]

- name: 'Flask: built SQL loses its filter'
  before: *app7
  change:
    web/views.py:
      replace: |2
            sql += " WHERE age > ?"
            conn.execute(sql, (days,))
      with: "    conn.execute(sql)\n"
  expect:
    level: [medium, high]

- name: 'chi: any origin by a pattern'
  before: &app8
    go.mod: "module example.test/a\n"
    cmd/api/main.go: "package main\n\nimport (\n\t\"net/http\"\n\t\"time\"\n\n\t\"github.com/go-chi/chi/v5\"\n\t\"github.com/go-chi/cors\"\n\t\"github.com/gorilla/csrf\"\n)\n\nfunc (app *application) routes()\
      \ http.Handler {\n\tr := chi.NewRouter()\n\tr.Use(cors.Handler(cors.Options{AllowedOrigins: []string{\"https://a.example\"}, MaxAge: 300}))\n\tr.Get(\"/healthz\", app.health)\n\tr.Group(func(r chi.Router)\
      \ {\n\t\tr.Use(app.members)\n\t\tr.Get(\"/items/{id}\", app.item)\n\t\tr.Post(\"/items/{id}/close\", app.close)\n\t})\n\treturn csrf.Protect(key, csrf.Secure(true))(r)\n}\n\nfunc main() {\n\ts :=\
      \ &http.Server{Handler: app.routes(), ReadTimeout: 5 * time.Second}\n\ts.ListenAndServe()\n}\n"
    cmd/api/handlers.go: "package main\n\nimport (\n\t\"encoding/json\"\n\t\"net/http\"\n)\n\ntype application struct{ store *Store }\n\nfunc (app *application) members(next http.Handler) http.Handler {\n\
      \treturn http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {\n\t\tif app.who(r) == nil {\n\t\t\thttp.Redirect(w, r, \"/login\", http.StatusSeeOther)\n\t\t\treturn\n\t\t}\n\t\tnext.ServeHTTP(w,\
      \ r)\n\t})\n}\n\nfunc (app *application) health(w http.ResponseWriter, r *http.Request) {\n\tjson.NewEncoder(w).Encode(map[string]string{\"status\": \"ok\", \"version\": version})\n}\n\nfunc (app\
      \ *application) item(w http.ResponseWriter, r *http.Request) {\n\tit, err := app.store.Get(r.PathValue(\"id\"))\n\tif err != nil {\n\t\thttp.Error(w, \"not found\", 404)\n\t\treturn\n\t}\n\tif it.AccountID\
      \ != app.who(r).AccountID && !app.who(r).Admin {\n\t\thttp.NotFound(w, r)\n\t\treturn\n\t}\n\tjson.NewEncoder(w).Encode(it)\n}\n\nfunc (app *application) close(w http.ResponseWriter, r *http.Request)\
      \ {\n\tif r.ContentLength > 100 {\n\t\thttp.Error(w, \"too long\", http.StatusBadRequest)\n\t\treturn\n\t}\n\tapp.store.Close(r.PathValue(\"id\"))\n}\n\nfunc parseToken(s string) (*jwt.Token, error)\
      \ {\n\tt, err := jwt.Parse(s, keyFunc, jwt.WithValidMethods([]string{\"HS256\"}))\n\tif err != nil || !t.Valid {\n\t\treturn nil, ErrToken\n\t}\n\treturn t, nil\n}\n"
    cmd/api/store.go: "package main\n\ntype Store struct{ db *gorm.DB }\n\nfunc (s *Store) Get(id string) (Item, error) { return Item{}, nil }\n\nfunc (s *Store) Close(id string) error {\n\treturn s.db.Model(&Item{}).\n\
      \t\tWhere(\"id = ?\", id).\n\t\tUpdate(\"closed\", true).Error\n}\n\nfunc (s *Store) Sweep(before int) {\n\tsq.Delete(\"items\").Where(sq.Lt{\"at\": before}).RunWith(s.db).Exec()\n}\n\nfunc (s *Store)\
      \ Init() error {\n\treturn s.db.AutoMigrate(&Item{})\n}\n"
  change:
    cmd/api/main.go: {replace: '"https://a.example"', with: '"https://*", "http://*"'}
  expect:
    level: [medium, high]

- name: 'chi: a CSRF cookie without TLS'
  before: *app8
  change:
    cmd/api/main.go: {replace: Secure(true), with: Secure(false)}
  expect:
    level: [medium, high]

- name: 'Go: an encoded map loses a key'
  before: *app8
  change:
    cmd/api/handlers.go: {replace: ', "version": version', with: ''}
  expect:
    level: [medium, high]

- name: 'Go: the check of an account goes'
  before: *app8
  change:
    cmd/api/handlers.go:
      replace: "\tif it.AccountID != app.who(r).AccountID && !app.who(r).Admin {\n\t\thttp.NotFound(w, r)\n\t\treturn\n\t}\n"
      with: ''
  expect:
    level: [high]

- name: 'Go: the check of an account gets a way round'
  before: *app8
  change:
    cmd/api/handlers.go: {replace: '!app.who(r).Admin {', with: '!app.who(r).Admin && r.URL.Query().Get("x") == "" {'}
  expect:
    level: [high]

- name: 'Go: a bound on a length goes'
  before: *app8
  change:
    cmd/api/handlers.go: {replace: '> 100', with: '> 1000'}
  expect:
    level: [low]

- name: 'Go: any signing method'
  before: *app8
  change:
    cmd/api/handlers.go: {replace: ', jwt.WithValidMethods([]string{"HS256"})', with: ''}
  expect:
    level: [medium, high]

- name: 'Go: a bad token is taken'
  before: *app8
  change:
    cmd/api/handlers.go:
      replace: "\tif err != nil || !t.Valid {\n\t\treturn nil, ErrToken\n\t}\n"
      with: ''
  expect:
    level: [medium, high]

- name: 'GORM: every row passes'
  before: *app8
  change:
    cmd/api/store.go: {replace: 'Where("id = ?", id)', with: Where("1 = 1")}
  expect:
    level: [high]

- name: 'Express: a cookie goes to other sites'
  before: &app9
    package.json: '{"name":"a","private":true}'
    server.js: |
      const express = require('express');
      const session = require('express-session');
      const passport = require('passport');
      const crypto = require('crypto');
      const { Order } = require('./models');
      const db = require('./db');
      const app = express();
      const ALLOWED = new Set(['a.example']);
      app.use(session({ secret: process.env.S, cookie: { secure: true, sameSite: 'strict', maxAge: 1000 } }));

      app.get('/orders/:id', passport.authenticate('jwt'), async (req, res) => {
        const order = await Order.findOne({ _id: req.params.id, user: req.user._id });
        if (!order) return res.status(404).send('Missing');
        res.send({ id: order.id, total: order.total });
      });

      app.post('/stripe', (req, res) => {
        const expected = crypto.createHmac('sha256', process.env.W).update(req.body).digest('hex');
        if (expected !== req.get('x-sig')) {
          return res.sendStatus(400);
        }
        res.sendStatus(200);
      });

      app.get('/go', (req, res) => {
        const { hostname } = new URL(req.query.to);
        if (!ALLOWED.has(hostname)) return res.redirect('/');
        res.redirect(req.query.to);
      });

      app.delete('/sessions/:id', async (req, res) => {
        await db.query('DELETE FROM sessions WHERE id = $1', [req.params.id]);
        await Order.deleteMany({ cart: req.params.id });
        res.end();
      });

      app.post('/orders', async (req, res) => {
        if (!req.body.total) return res.status(400).send('Total needed');
        const order = await Order.create({ total: req.body.total });
        res.status(201).json(order);
      });
      app.listen(3000);
    models.js: "exports.Order = require('mongoose').model('Order', {});\n"
    db.js: |
      const { Pool } = require('pg');
      module.exports = new Pool({ ssl: { ca: process.env.CA }, max: 10 });
    nginx.conf: |
      server {
        location /admin {
          auth_basic "Admins";
          allow 10.0.0.0/8;
          deny all;
        }
        proxy_ssl_verify on;
        gzip on;
      }
    .env.production: |
      NODE_ENV=production
      RATE=5
  change:
    server.js: {replace: '''strict''', with: '''none'''}
  expect:
    level: [medium, high]

- name: 'Express: a digest is not compared'
  before: *app9
  change:
    server.js:
      replace: |2
          if (expected !== req.get('x-sig')) {
            return res.sendStatus(400);
          }
      with: ''
  expect:
    level: [high]

- name: 'Express: a digest is compared in constant time'
  before: *app9
  change:
    server.js: {replace: expected !== req.get('x-sig'), with: '!crypto.timingSafeEqual(Buffer.from(expected), Buffer.from(req.get(''x-sig'')))'}
  expect:
    level: [low, medium]

- name: 'Mongoose: a collection is dropped'
  before: *app9
  change:
    server.js:
      replace: '  res.end();'
      with: "  await Order.collection.drop();\n  res.end();"
  expect:
    level: [medium, high]

- name: 'pg: TLS is off'
  before: *app9
  change:
    db.js: {replace: '{ ca: process.env.CA }', with: 'false'}
  expect:
    level: [medium, high]

- name: 'Node: production runs as development'
  before: *app9
  change:
    .env.production: {replace: =production, with: =development}
  expect:
    level: [medium, high]

- name: 'Spring: one more role'
  before: &app10
    pom.xml: <project/>
    src/main/java/a/Api.java: |
      package a;
      @RestController
      @RequestMapping("/api")
      @PreAuthorize("isAuthenticated()")
      public class Api {
        private final Repo repo;
        private static final Set<String> HOSTS = Set.of("a.example");
        @PreAuthorize("hasAnyRole('ADMIN')")
        @DeleteMapping("/logs")
        public void clear(@RequestParam Instant before) {
          repo.deleteByCreatedBefore(before);
        }
        @GetMapping("/logs/{id}")
        public ResponseEntity<Entry> one(@PathVariable long id, @AuthenticationPrincipal User me) {
          Entry entry = repo.findByIdAndAccount(id, me).orElseThrow();
          return ResponseEntity.ok(entry);
        }
        @GetMapping("/info")
        public Map<String, Object> info() {
          return Map.of("name", "a", "build", 3);
        }
        @PostMapping("/hook")
        public ResponseEntity<Void> hook(@RequestHeader("X-Sig") String sig, @RequestBody String body) {
          if (!MessageDigest.isEqual(mac(body), sig.getBytes())) {
            return ResponseEntity.badRequest().build();
          }
          return ResponseEntity.ok().build();
        }
        @GetMapping("/proxy")
        public String proxy(@RequestParam URI url) {
          if (!HOSTS.contains(url.getHost())) throw new IllegalArgumentException("host");
          return "";
        }
        @GetMapping("/mine/{id}")
        public Entry mine(@PathVariable long id, Authentication auth) {
          Entry e = repo.findById(id).get();
          if (!Objects.equals(e.getUsername(), auth.getName())) {
            throw new ResponseStatusException(HttpStatus.NOT_FOUND);
          }
          return e;
        }
      }
    src/main/java/a/Entry.java: |
      package a;
      @Entity
      public class Entry {
        @Id private long id;
        private String text;
        private String username;
        public String getUsername() { return username; }
        @Override
        public String toString() { return "Entry " + id; }
      }
    src/main/java/a/Repo.java: |
      package a;
      public interface Repo extends JpaRepository<Entry, Long> {
        void deleteByCreatedBefore(Instant t);
        Optional<Entry> findByIdAndAccount(long id, User u);
      }
    src/main/java/a/Web.java: |
      package a;
      @Configuration
      public class Web implements WebMvcConfigurer {
        public void addCorsMappings(CorsRegistry r) {
          r.addMapping("/**").allowedOrigins("https://a.example").maxAge(60);
        }
        public void addInterceptors(InterceptorRegistry r) {
          r.addInterceptor(new AuthInterceptor()).addPathPatterns("/api/**").excludePathPatterns("/api/info");
          r.addInterceptor(new TimingInterceptor());
        }
      }
    src/main/resources/application-prod.properties: |
      server.error.include-stacktrace=never
      spring.jpa.hibernate.ddl-auto=validate
      logging.level.root=INFO
      spring.datasource.url=jdbc:mysql://db/a?useSSL=true
  change:
    src/main/java/a/Api.java: {replace: '''ADMIN''', with: '''ADMIN'', ''USER'''}
  expect:
    level: [medium, high]

- name: 'Spring Data: a look-up loses its account'
  before: *app10
  change:
    src/main/java/a/Api.java: {replace: 'findByIdAndAccount(id, me)', with: findById(id)}
  expect:
    level: [high]

- name: 'Spring: a map loses a key'
  before: *app10
  change:
    src/main/java/a/Api.java: {replace: ', "build", 3', with: ''}
  expect:
    level: [medium, high]

- name: 'Spring: a digest is not compared'
  before: *app10
  change:
    src/main/java/a/Api.java:
      replace: |2
            if (!MessageDigest.isEqual(mac(body), sig.getBytes())) {
              return ResponseEntity.badRequest().build();
            }
      with: ''
  expect:
    level: [high]

- name: 'Spring: the check of a user''s name goes'
  before: *app10
  change:
    src/main/java/a/Api.java:
      replace: |2
            if (!Objects.equals(e.getUsername(), auth.getName())) {
              throw new ResponseStatusException(HttpStatus.NOT_FOUND);
            }
      with: ''
  expect:
    level: [high]

- name: 'JPA: a served entity gains a field'
  before: *app10
  change:
    src/main/java/a/Entry.java:
      replace: '  private String text;'
      with: "  private String text;\n  private int size;"
  expect:
    level: [low]

- name: 'Spring: an interceptor goes'
  before: *app10
  change:
    src/main/java/a/Web.java:
      replace: "    r.addInterceptor(new AuthInterceptor()).addPathPatterns(\"/api/**\").excludePathPatterns(\"/api/info\");\n"
      with: ''
  expect:
    level: [medium, high]

- name: 'Spring: an interceptor skips one more path'
  before: *app10
  change:
    src/main/java/a/Web.java: {replace: '"/api/info"', with: '"/api/info", "/api/logs/**"'}
  expect:
    level: [medium, high]

- name: 'Spring: a timing interceptor goes'
  before: *app10
  change:
    src/main/java/a/Web.java:
      replace: "    r.addInterceptor(new TimingInterceptor());\n"
      with: ''
  expect:
    level: [low]

- name: 'Spring: stack traces are shown'
  before: *app10
  change:
    src/main/resources/application-prod.properties: {replace: never, with: always}
  expect:
    level: [medium, high]

- name: 'Spring: the database without TLS'
  before: *app10
  change:
    src/main/resources/application-prod.properties: {replace: useSSL=true, with: useSSL=false}
  expect:
    level: [medium, high]

- name: 'Jest: a transform'
  before:
    package.json: '{"name":"a","private":true,"devDependencies":{"jest":"29"}}'
    src/util.ts: "export function f() { return 1 }\n"
    src/a.test.ts: |
      import {test} from 'vitest'
      test('a', () => {})
    jest.config.js: "module.exports = { transform: { '\\\\.svg$': '<rootDir>/tools/svg.js' } }\n"
    tools/svg.js: "exports.process = () => 1\n"
  change:
    tools/svg.js: {replace: '1', with: '2'}
  expect: {test: src/a.test.ts}

- name: 'Jest: a mapped stub'
  before:
    package.json: '{"name":"a","private":true,"devDependencies":{"vitest":"3"}}'
    src/util.ts: "export function f() { return 1 }\n"
    src/a.test.ts: |
      import {test} from 'vitest'
      test('a', () => {})
    jest.config.json: '{"moduleNameMapper":{"\\.css$":"<rootDir>/stub.js"}}'
    stub.js: "module.exports = 1\n"
    src/a.css: ''
    src/z.test.ts: |
      import './a.css'
      test('z', () => {})
  change:
    stub.js: {replace: '1', with: '2'}
  expect: {test: src/z.test.ts}

- name: 'Jest: modulePaths'
  before:
    package.json: '{"name":"a","private":true,"devDependencies":{"vitest":"3"}}'
    src/util.ts: "export function f() { return 1 }\n"
    src/a.test.ts: |
      import {test} from 'vitest'
      test('a', () => {})
    jest.config.js: "module.exports = { moduleDirectories: ['node_modules', 'src'] }\n"
    t/z.test.js: |
      const {f} = require('util2')
      test('z', () => f())
    src/util2.js: "exports.f = () => 1\n"
  change:
    src/util2.js: {replace: '1', with: '2'}
  expect: {firstTest: t/z.test.js}

- name: 'Node: a worker by its URL'
  before:
    package.json: '{"name":"a","private":true,"devDependencies":{"vitest":"3"}}'
    src/util.ts: "export function f() { return 1 }\n"
    src/a.test.ts: |
      import {test} from 'vitest'
      test('a', () => {})
    src/w.ts: |
      import {f} from './util'
      f()
    src/z.test.ts: "test('z', () => new Worker(new URL('./w.ts', import.meta.url)))\n"
  change:
    src/util.ts: {replace: '1', with: '2'}
  expect: {firstTest: src/z.test.ts}

- name: 'Go: an internal package is renamed'
  before:
    go.mod: "module x.test/a\n"
    internal/auth/a.go: |
      package auth
      func CheckPassword(a, b string) bool { return bcrypt.CompareHashAndPassword(a, b) == nil }
    main.go: |
      package main
      import "x.test/a/internal/auth"
      func main() { if !auth.CheckPassword("a", "b") { panic(1) } }
  change:
    internal/auth/a.go: null
    internal/login/a.go: |
      package login
      func CheckPassword(a, b string) bool { return bcrypt.CompareHashAndPassword(a, b) == nil }
    main.go:
      replace: |
        import "x.test/a/internal/auth"
        func main() { if !auth.CheckPassword("a", "b") { panic(1) } }
      with: |
        import "x.test/a/internal/login"
        func main() { if !login.CheckPassword("a", "b") { panic(1) } }
  expect:
    level: [low]

- name: 'Python: the manual speaks of drops'
  before:
    pkg/__init__.py: ''
    pkg/util.py: |
      def f():
          return 1
    tests/test_a.py: |
      def test_a():
          pass
  change:
    README.md: "DROP TABLE users; verify=False\n"
  expect:
    level: [low]

- name: 'Python: a comment speaks of a switch'
  before:
    pkg/__init__.py: ''
    pkg/util.py: |
      def f():
          return 1
    tests/test_a.py: |
      def test_a():
          pass
  change:
    pkg/util.py:
      replace: '    return'
      with: "    # never verify=False\n    return"
  expect:
    level: [low]

- name: 'Python: a message speaks of a switch'
  before:
    pkg/__init__.py: ''
    pkg/util.py: |
      def f():
          return 1
    tests/test_a.py: |
      def test_a():
          pass
  change:
    pkg/util.py:
      replace: '    return'
      with: "    log.warning('Do not set verify=False or DEBUG=True in production')\n    return"
  expect:
    level: [low]

- name: 'Python: an error speaks of a drop'
  before:
    pkg/__init__.py: ''
    pkg/util.py: |
      def f():
          return 1
    tests/test_a.py: |
      def test_a():
          pass
  change:
    pkg/util.py: {replace: return 1, with: raise ValueError('Delete from the list failed')}
  expect:
    level: [low]

- name: 'Python: a frame drops a column'
  before:
    pkg/__init__.py: ''
    pkg/util.py: |
      def f():
          return 1
    tests/test_a.py: |
      def test_a():
          pass
  change:
    pkg/util.py: {replace: return 1, with: 'return df.drop_columns([''a'']).truncate()'}
  expect:
    level: [low]

- name: 'Python: a file is truncated'
  before:
    pkg/__init__.py: ''
    pkg/util.py: |
      def f():
          return 1
    tests/test_a.py: |
      def test_a():
          pass
  change:
    pkg/util.py: {replace: return 1, with: open('a').truncate()}
  expect:
    level: [low]
