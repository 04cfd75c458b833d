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
