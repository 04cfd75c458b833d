- name: 'Express: middleware goes from an inline handler'
  before: &same1
    package.json: |
      {"private": true}
    app.js: |
      const app = require('express')();
      const { remove } = require('./notes');
      app.use(cors({ origin: 'https://shop.test' }));
      app.use(csrf());
      app.get('/me', auth, (req, res) => res.json({ name: 1, mail: 2 }));
      app.delete('/notes/:id', auth, requireAdmin, remove);
    notes.js: |
      exports.remove = async (req, res) => {
        const claims = jwt.verify(req.token, KEY);
        const note = await Note.findById(req.params.id);
        if (note.ownerId !== claims.id) return res.sendStatus(404);
        await Note.deleteMany({ parent: note.id });
        res.cookie('seen', 1, { httpOnly: true });
      };
    a.test.js: |
      const app = require('./app');
      test('a', () => request(app).get('/me'));
    z.test.js: |
      const app = require('./app');
      test('z', () => request(app).delete('/notes/' + id));
  change:
    app.js: {replace: '''/me'', auth,', with: '''/me'','}
  expect:
    hazard: guard_weakened
    level: [high]

- name: 'Express: the admin check goes'
  before: *same1
  change:
    app.js: {replace: 'requireAdmin, ', with: ''}
  expect:
    hazard: guard_weakened
    level: [high]

- name: 'Express: CSRF protection goes'
  before: *same1
  change:
    app.js:
      replace: |
        app.use(csrf());
      with: ''
  expect:
    hazard: guard_weakened
    level: [high]

- name: 'Express: middleware moves to the app'
  before: *same1
  change:
    app.js:
      replace: app.get('/me', auth,
      with: |-
        app.use(auth);
        app.get('/me',
  expect: {hazard: null}

- name: 'Express: any origin'
  before: *same1
  change:
    app.js: {replace: 'https://shop.test', with: '*'}
  expect: {hazard: guard_weakened}

- name: 'Express: a token is only decoded'
  before: *same1
  change:
    notes.js: {replace: 'jwt.verify(req.token, KEY)', with: jwt.decode(req.token)}
  expect:
    hazard: guard_weakened
    level: [high]

- name: 'Express: an ownership check goes'
  before: *same1
  change:
    notes.js:
      replace: |2
          if (note.ownerId !== claims.id) return res.sendStatus(404);
      with: ''
  expect:
    hazard: guard_weakened
    level: [high]

- name: 'Express: a check gets braces'
  before: *same1
  change:
    notes.js:
      replace: return res.sendStatus(404);
      with: |-
        {
            return res.sendStatus(404);
          }
  expect:
    hazard: null
    level: [low]
    firstTest: z.test.js

- name: 'Express: scripts may read a cookie'
  before: *same1
  change:
    notes.js: {replace: 'httpOnly: true', with: 'httpOnly: false'}
  expect:
    hazard: guard_weakened
    level: [high]

- name: 'Express: a delete loses its filter'
  before: *same1
  change:
    notes.js: {replace: '{ parent: note.id }', with: '{}'}
  expect:
    hazard: data_loss
    level: [high]

- name: 'Express: a route goes with its guards'
  before: *same1
  change:
    app.js:
      replace: |
        app.delete('/notes/:id', auth, requireAdmin, remove);
      with: ''
  expect:
    hazard: endpoint_broken
    breakingEndpoint: DELETE /notes/:id
    factor: breaking_change
    level: [medium]
    firstTest: z.test.js

- name: 'Express: an answer loses a field'
  before: *same1
  change:
    app.js: {replace: ', mail: 2', with: ''}
  expect: {hazard: endpoint_broken, breakingEndpoint: GET /me, factor: breaking_change}

- name: 'Next.js: the check of a session goes'
  before: &same2
    package.json: |
      {"private": true, "workspaces": ["packages/*"]}
    packages/db/package.json: |
      {"name": "@shop/db", "main": "index.ts", "private": true}
    packages/db/index.ts: |
      export const prisma = new PrismaClient();
      export function pageSize() { return 10; }
    packages/db/schema.prisma: |
      model Link {
        id    Int    @id
        title String
        note  String?
      }
    middleware.ts: |
      import { NextResponse } from "next/server";
      export function middleware(request) {
        if (!request.cookies.get("session")) return NextResponse.redirect("/login");
      }
    app/(shop)/api/links/[id]/route.ts: |
      import { prisma, pageSize } from "@shop/db";
      export async function GET(request) {
        const session = await getServerSession();
        if (!session) {
          return new Response("No", { status: 401 });
        }
        return prisma.link.findMany({
          where: { ownerId: session.user.id },
          select: { title: true },
          take: pageSize(),
        });
      }
      export async function PUT(request) {
        await prisma.link.updateMany({
          where: { id: request.id },
          data: { title: "" },
        });
      }
    pages/api/tags/index.ts: |
      export default function tags(req) {
        if (req.method === "GET") return 1;
        if (req.method === "POST") return 2;
      }
  change:
    app/(shop)/api/links/[id]/route.ts:
      replace: |2
          if (!session) {
            return new Response("No", { status: 401 });
          }
      with: ''
  expect:
    hazard: guard_weakened
    level: [high]

- name: 'Next.js: the rows of every owner'
  before: *same2
  change:
    app/(shop)/api/links/[id]/route.ts:
      replace: |2
            where: { ownerId: session.user.id },
      with: ''
  expect:
    hazard: guard_weakened
    level: [high]

- name: 'Next.js: the middleware goes'
  before: *same2
  change: {middleware.ts: null}
  expect:
    hazard: guard_weakened
    level: [high]

- name: 'Next.js: a verb is renamed'
  before: *same2
  change:
    app/(shop)/api/links/[id]/route.ts: {replace: PUT, with: PATCH}
  expect: {hazard: endpoint_broken, breakingEndpoint: 'PUT /api/links/[id]', factor: breaking_change}

- name: 'Next.js: a page''s route loses a verb'
  before: *same2
  change:
    pages/api/tags/index.ts:
      replace: |2
          if (req.method === "POST") return 2;
      with: ''
  expect: {hazard: endpoint_broken, breakingEndpoint: POST /api/tags, factor: breaking_change}

- name: 'Next.js: a workspace package leads to the route'
  before: *same2
  change:
    packages/db/index.ts: {replace: '10', with: '20'}
  expect:
    hazard: null
    level: [low]
    endpoints: ['GET /api/links/[id]']

- name: 'Prisma: an update loses its filter'
  before: *same2
  change:
    app/(shop)/api/links/[id]/route.ts:
      replace: |2
            where: { id: request.id },
      with: ''
  expect:
    hazard: data_loss
    level: [high]

- name: 'Prisma: a column goes while it is selected'
  before: *same2
  change:
    packages/db/schema.prisma:
      replace: |2
          title String
      with: ''
  expect:
    hazard: data_loss
    level: [high]

- name: 'Prisma: an unused column goes'
  before: *same2
  change:
    packages/db/schema.prisma:
      replace: |2
          note  String?
      with: ''
  expect:
    hazard: data_loss
    level: [medium]

- name: 'Prisma: a field keeps its column'
  before: *same2
  change:
    packages/db/schema.prisma: {replace: 'note  String?', with: 'remark String? @map("note")'}
  expect:
    hazard: null
    level: [low]

- name: 'Prisma: a new column'
  before: *same2
  change:
    packages/db/schema.prisma:
      replace: '  note '
      with: "  icon String?\n  note "
  expect:
    hazard: null
    level: [low]
    factor: migration_required
- name: 'Express: a check of the user goes'
  before: &uploads
    package.json: '{"private": true}'
    app.js: |
      const express = require("express");
      const { upload, hook, wipe, show } = require("./h");
      const app = express();
      app.use(helmet());
      app.post("/up", upload);
      app.post("/hook", hook);
      app.delete("/n/:id", wipe);
      app.get("/n/:id", show);
    h.js: |
      const TYPES = ["image/png"];
      function okType(t) { return TYPES.includes(t); }
      exports.upload = (req, res) => {
        if (!TYPES.includes(req.file.mimetype)) return res.sendStatus(415);
        res.send("ok");
      };
      exports.hook = (req, res) => {
        const event = stripe.webhooks.constructEvent(req.body, req.headers["stripe-signature"], secret);
        res.send(event.id);
      };
      exports.wipe = async (req, res) => {
        await knex("notes").where({ id: req.params.id }).del();
        await Note.destroy({ where: { id: req.params.id } });
        await Tag.deleteMany({ note: req.params.id });
        res.end();
      };
      exports.show = async (req, res) => {
        if (!req.user) return res.redirect("/");
        const note = await Note.findOne({ _id: req.params.id, user: req.user.id });
        if (req.user.role !== "admin") return res.status(404).end();
        res.json(note);
      };
  change: {h.js: {replace: "  if (!req.user) return res.redirect(\"/\");\n", with: ''}}
  expect: {hazard: guard_weakened}
- name: 'Express: a check of the role goes'
  before: *uploads
  change: {h.js: {replace: "  if (req.user.role !== \"admin\") return res.status(404).end();\n", with: ''}}
  expect: {hazard: guard_weakened}
- name: 'Mongoose: a look-up loses its user'
  before: *uploads
  change: {h.js: {replace: ", user: req.user.id", with: ''}}
  expect: {hazard: guard_weakened}
- name: 'Express: any type of file'
  before: *uploads
  change: {h.js: {replace: "  if (!TYPES.includes(req.file.mimetype)) return res.sendStatus(415);\n", with: ''}}
  expect: {hazard: guard_weakened}
- name: 'Express: an event is only parsed'
  before: *uploads
  change: {h.js: {replace: 'stripe.webhooks.constructEvent(req.body, req.headers["stripe-signature"], secret)', with: 'JSON.parse(req.body)'}}
  expect: {hazard: guard_weakened}
- name: 'Express: the security headers go'
  before: *uploads
  change: {app.js: {replace: "app.use(helmet());\n", with: ''}}
  expect: {hazard: guard_weakened}
- name: 'Knex: a delete loses its filter'
  before: *uploads
  change: {h.js: {replace: '.where({ id: req.params.id }).del', with: '.del'}}
  expect: {hazard: data_loss}
- name: 'Sequelize: a delete loses its filter'
  before: *uploads
  change: {h.js: {replace: 'where: { id: req.params.id }', with: 'where: {}'}}
  expect: {hazard: data_loss}
- name: 'Mongoose: a delete loses its filter'
  before: *uploads
  change: {h.js: {replace: '{ note: req.params.id }', with: '{}'}}
  expect: {hazard: data_loss}
- name: 'Knex: a migration drops a column'
  before: {db.js: "exports.all = () => knex('users').select('nick');\n"}
  change:
    migrations/1_x.js: |
      exports.up = (knex) => knex.schema.alterTable("users", (t) => { t.dropColumns("nick", "age"); });
      exports.down = (knex) => knex.schema.alterTable("users", (t) => { t.string("nick"); });
  expect: {hazard: data_loss, level: [high]}
- name: 'Next.js: a server action loses its session check'
  before: &actions
    package.json: '{"private": true, "dependencies": {"next": "15"}}'
    tsconfig.json: '{"compilerOptions": {"paths": {"@/*": ["./src/*"]}}}'
    src/middleware.ts: |
      export { default } from "next-auth/middleware";
      export const config = { matcher: ["/admin/:path*", "/settings/:path*"] };
    src/lib/hosts.ts: |
      const HOSTS = new Set(["a.example"]);
      export const mayFetch = (url: URL) => HOSTS.has(url.hostname);
      export function agent() {
        const lookup = createSafeLookup();
        return new Agent({ lookup });
      }
    src/app/actions.ts: |
      "use server";
      export async function removePost(id: string) {
        const session = await auth();
        if (!session) throw new Error("Sign in first");
        await prisma.post.delete({ where: { id, authorId: session.user.id } });
      }
    src/app/api/(v1)/items/[id]/route.ts: |
      import { mayFetch } from "@/lib/hosts";
      export const GET = withAuth(async (req: Request) => {
        if (!mayFetch(new URL(req.url))) return new Response(null, { status: 400 });
        return Response.json({ id: 1, name: "a" });
      });
      export async function DELETE(req: Request) {
        const { userId } = await auth();
        if (!userId) return NextResponse.json({ error: "no" }, { status: 401 });
        await db.delete(items).where(eq(items.id, 1));
        return new Response("Deleted");
      }
    src/ui/Button.tsx: |
      export interface Props { label: string }
      export function Button({ label }: Props) { return <button>{label}</button>; }
  change: {src/app/actions.ts: {replace: "  if (!session) throw new Error(\"Sign in first\");\n", with: ''}}
  expect: {hazard: guard_weakened}
- name: 'Prisma: a delete loses its author'
  before: *actions
  change: {src/app/actions.ts: {replace: ", authorId: session.user.id", with: ''}}
  expect: {hazard: guard_weakened}
- name: 'Next.js: the middleware covers fewer paths'
  before: *actions
  change: {src/middleware.ts: {replace: '"/admin/:path*", ', with: ''}}
  expect: {hazard: guard_weakened}
- name: 'Next.js: a handler loses its wrapper'
  before: *actions
  change: {"src/app/api/(v1)/items/[id]/route.ts": {replace: 'withAuth(async', with: '(async'}}
  expect: {hazard: guard_weakened, level: [high]}
- name: 'TypeScript: an arrow function lets every host in'
  before: *actions
  change: {src/lib/hosts.ts: {replace: 'HOSTS.has(url.hostname)', with: 'true'}}
  expect: {level: [medium, high]}
- name: 'Drizzle: a delete loses its filter'
  before: *actions
  change: {"src/app/api/(v1)/items/[id]/route.ts": {replace: '.where(eq(items.id, 1))', with: ''}}
  expect: {hazard: data_loss, level: [high]}
- name: 'Next.js: the folder of a route is renamed'
  before: *actions
  change: {"src/app/api/(v1)/items/[id]/route.ts": null, "src/app/api/(v1)/things/[id]/route.ts": "export async function DELETE() {}\n"}
  expect: {hazard: endpoint_broken}
- name: 'React: an optional prop with a default'
  before: *actions
  change: {src/ui/Button.tsx: "export interface Props { label: string; wide?: boolean }\nexport function Button({ label, wide = false }: Props) { return <button data-wide={wide}>{label}</button>; }\n"}
  expect: {level: [low], noFactor: breaking_change}
- name: 'Next.js: the middleware covers more paths'
  before: *actions
  change: {src/middleware.ts: {replace: '"/admin/:path*", ', with: '"/admin/:path*", "/me", '}}
  expect: {level: [low]}
- name: 'Express: the middleware of a mounted router goes'
  before: &mounted
    package.json: '{"private": true}'
    src/app.ts: |
      import express from "express";
      import users from "./users";
      import { gate } from "./gate";
      export const app = express();
      app.use(rateLimit({ max: 100 }));
      app.use(cors({ origin: ["https://a.example"] }));
      app.use("/api/users", gate, users);
    src/gate.ts: |
      export const gate = (req, res, next) => {
        try {
          req.user = jwt.verify(req.headers.authorization, SECRET);
        } catch (e) {
          return res.sendStatus(401);
        }
        next();
      };
    src/users.ts: |
      import { Router } from "express";
      const router = Router();
      router.route("/:id").get(show).delete(hasRole("admin"), remove);
      async function show(req, res) {
        const r = await pool.query("SELECT id FROM users ORDER BY " + req.query.sort);
        res.json(r.rows);
      }
      async function remove(req, res) {
        await repo.createQueryBuilder().delete().where("id = :id", { id: req.params.id }).execute();
        await pool.query(`DELETE FROM sessions WHERE user_id = $1`, [req.params.id]);
        res.end();
      }
      export default router;
    test/users.test.ts: "import { app } from '../src/app';\nit('shows', () => request(app).get('/api/users/1'));\n"
    test/a.test.ts: "import { app } from '../src/app';\nit('pings', () => request(app).get('/ping'));\n"
  change: {src/app.ts: {replace: 'gate, users', with: 'users'}}
  expect: {hazard: guard_weakened, level: [high]}
- name: 'Express: a bad token passes'
  before: *mounted
  change: {src/gate.ts: {replace: 'return res.sendStatus(401);', with: 'console.warn(e);'}}
  expect: {hazard: guard_weakened, level: [high]}
- name: 'Express: a chained route loses its role'
  before: *mounted
  change: {src/users.ts: {replace: 'hasRole("admin"), ', with: ''}}
  expect: {hazard: guard_weakened}
- name: 'Express: the list of origins goes'
  before: *mounted
  change: {src/app.ts: {replace: 'cors({ origin: ["https://a.example"] })', with: 'cors()'}}
  expect: {hazard: guard_weakened}
- name: 'Express: one more column in an old concatenation'
  before: *mounted
  change: {src/users.ts: {replace: 'SELECT id', with: 'SELECT id, name'}}
  expect: {noFactor: security_critical_path, firstTest: test/users.test.ts}
- name: 'TypeORM: a delete loses its filter'
  before: *mounted
  change: {src/users.ts: {replace: '.where("id = :id", { id: req.params.id })', with: ''}}
  expect: {hazard: data_loss}
- name: 'Express: a mount moves'
  before: *mounted
  change: {src/app.ts: {replace: '/api/users', with: '/api/v2/users'}}
  expect: {hazard: endpoint_broken, firstTest: test/users.test.ts}
- name: 'Express: the gate is renamed everywhere'
  before: *mounted
  change: {src/gate.ts: {replace: 'const gate', with: 'const door'}, src/app.ts: "import express from \"express\";\nimport users from \"./users\";\nimport { door } from \"./gate\";\nexport const app = express();\napp.use(rateLimit({ max: 100 }));\napp.use(cors({ origin: [\"https://a.example\"] }));\napp.use(\"/api/users\", door, users);\n"}
  expect: {level: [low], noFactor: breaking_change}
- name: 'NestJS: a guard goes'
  before: {package.json: '{"private": true}', src/c.ts: "@Controller('cats')\n@UseGuards(JwtAuthGuard)\nexport class Cats {\n  @Get(':id')\n  one(@Param('id') id: string) { return id; }\n}\n"}
  change: {src/c.ts: {replace: "@UseGuards(JwtAuthGuard)\n", with: ''}}
  expect: {hazard: guard_weakened}
- name: 'Sequelize: a migration drops a table'
  before: {a.js: "x = 1\n"}
  change: {migrations/2.js: "module.exports = {\n  async up(q) { await q.dropTable('orders'); },\n  async down(q) { await q.createTable('orders', {}); },\n};\n"}
  expect: {hazard: data_loss}
