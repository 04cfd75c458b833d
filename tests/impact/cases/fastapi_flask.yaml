- name: 'FastAPI: a dependency goes'
  before: &same1
    config.py: |
      PREFIX = "/v1"
    main.py: |
      import config, items
      app = FastAPI()
      app.add_middleware(CORSMiddleware, allow_origins=["https://shop.test"])
      app.include_router(items.router, prefix=config.PREFIX)
    items.py: |
      from fastapi import APIRouter, Depends
      router = APIRouter(prefix="/items")

      class Item(BaseModel):
          title: str
          price: int

      @router.get("/{id}", response_model=Item)
      def read(id: int, user: CurrentUser, limit: int = 10):
          return requests.get(id, timeout=1)

      @router.post("/", dependencies=[Depends(get_current_active_superuser)])
      def create(item: Item, session: SessionDep):
          session.execute(delete(Row).where(Row.id == item.title))

      def login(name, password):
          logger.info("a login")
          found = find(name)
          if not verify_password(password, found.hash):
              raise HTTPException(400, detail="Wrong password")
          return found
    test_a.py: |
      def test_it(client):
          client.post(f'{PREFIX}/items/')
    test_z.py: |
      def test_it(client):
          client.get(f'{PREFIX}/items/{one.id}')
  change:
    items.py: {replace: ', dependencies=[Depends(get_current_active_superuser)]', with: ''}
  expect:
    hazard: guard_weakened
    level: [high]

- name: 'FastAPI: any user in place of an admin'
  before: *same1
  change:
    items.py: {replace: get_current_active_superuser, with: get_current_user}
  expect:
    hazard: guard_weakened
    level: [high]

- name: 'FastAPI: the current user goes'
  before: *same1
  change:
    items.py: {replace: 'user: CurrentUser, ', with: ''}
  expect:
    hazard: guard_weakened
    level: [high]

- name: 'FastAPI: a guard moves to the router'
  before: *same1
  change:
    items.py:
      replace: |-
        "/items")

        class Item(BaseModel):
            title: str
            price: int

        @router.get("/{id}", response_model=Item)
        def read(id: int, user: CurrentUser,
      with: |-
        "/items", dependencies=[Depends(get_current_user)])

        class Item(BaseModel):
            title: str
            price: int

        @router.get("/{id}", response_model=Item)
        def read(id: int,
  expect: {hazard: null}

- name: 'FastAPI: any origin'
  before: *same1
  change:
    main.py: {replace: 'https://shop.test', with: '*'}
  expect: {hazard: guard_weakened}

- name: 'FastAPI: a certificate is not checked'
  before: *same1
  change:
    items.py: {replace: timeout=1, with: 'timeout=1, verify=False'}
  expect:
    hazard: guard_weakened
    level: [high]

- name: 'FastAPI: a password is not checked'
  before: *same1
  change:
    items.py: {replace: 'not verify_password(password, found.hash)', with: not found}
  expect: {hazard: guard_weakened}

- name: 'FastAPI: a login''s wording'
  before: *same1
  change:
    items.py: {replace: '"Wrong password"', with: '"That did not work"'}
  expect:
    hazard: null
    level: [low]
    noFactor: security_critical_path

- name: 'FastAPI: a login''s log'
  before: *same1
  change:
    items.py: {replace: '"a login"', with: '"login of %s", name'}
  expect:
    hazard: null
    level: [low]
    noFactor: security_critical_path

- name: 'FastAPI: a delete loses its filter'
  before: *same1
  change:
    items.py: {replace: .where(Row.id == item.title), with: ''}
  expect:
    hazard: data_loss
    level: [high]

- name: 'FastAPI: a prefix in a constant changes'
  before: *same1
  change:
    config.py: {replace: v1, with: v2}
  expect: {hazard: endpoint_broken, breakingEndpoint: 'GET /v1/items/{id}', factor: breaking_change}

- name: 'FastAPI: a router is no longer included'
  before: *same1
  change:
    main.py:
      replace: |
        app.include_router(items.router, prefix=config.PREFIX)
      with: ''
  expect: {hazard: endpoint_broken, breakingEndpoint: POST /v1/items/, factor: breaking_change}

- name: 'FastAPI: a new required parameter'
  before: *same1
  change:
    items.py: {replace: 'limit: int = 10', with: 'page: int, limit: int = 10'}
  expect: {hazard: endpoint_broken, breakingEndpoint: 'GET /v1/items/{id}', factor: breaking_change}

- name: 'FastAPI: a new optional parameter'
  before: *same1
  change:
    items.py: {replace: 'limit: int = 10', with: 'limit: int = 10, q: str | None = None'}
  expect:
    hazard: null
    level: [low]
    firstTest: test_z.py

- name: 'FastAPI: a new dependency'
  before: *same1
  change:
    items.py: {replace: 'id: int,', with: 'id: int, session: SessionDep,'}
  expect:
    hazard: null
    level: [low]
    noFactor: breaking_change

- name: 'FastAPI: a parameter of the path is renamed'
  before: *same1
  change:
    items.py:
      replace: |-
        {id}", response_model=Item)
        def read(id:
      with: |-
        {key}", response_model=Item)
        def read(key:
  expect:
    hazard: null
    level: [low]
    noFactor: breaking_change

- name: 'FastAPI: a model loses a field'
  before: *same1
  change:
    items.py:
      replace: |2
            price: int
      with: ''
  expect: {hazard: endpoint_broken, breakingEndpoint: 'GET /v1/items/{id}', factor: breaking_change}

- name: 'FastAPI: a body needs a new field'
  before: *same1
  change:
    items.py:
      replace: |2
            price: int
      with: |2
            price: int
            tax: int
  expect: {hazard: endpoint_broken, breakingEndpoint: POST /v1/items/, factor: breaking_change}

- name: 'FastAPI: a body may have a new field'
  before: *same1
  change:
    items.py:
      replace: |2
            price: int
      with: |2
            price: int
            tax: int = 0
  expect:
    hazard: null
    level: [low]

- name: 'Flask: a hook goes'
  before: &same2
    app.py: |
      from flask import Flask
      app = Flask(__name__)

      @app.before_request
      def gate():
          if "user" not in session:
              abort(401)

      @app.route("/notes/<int:id>", methods=["GET", "DELETE"])
      @roles_required("admin")
      def note(id):
          Note.query.filter_by(id=id).update({"seen": True})
          return "ok"
  change:
    app.py:
      replace: |
        @app.before_request
        def gate():
            if "user" not in session:
                abort(401)
      with: ''
  expect:
    hazard: guard_weakened
    level: [high]

- name: 'Flask: a lesser role'
  before: *same2
  change:
    app.py: {replace: '"admin"', with: '"member"'}
  expect:
    hazard: guard_weakened
    level: [high]

- name: 'Flask: an update loses its filter'
  before: *same2
  change:
    app.py: {replace: .filter_by(id=id), with: ''}
  expect:
    hazard: data_loss
    level: [high]

- name: 'Flask: a verb goes'
  before: *same2
  change:
    app.py: {replace: ', "DELETE"', with: ''}
  expect: {hazard: endpoint_broken, breakingEndpoint: 'DELETE /notes/<int:id>', factor: breaking_change}

- name: 'Flask: a handler is renamed'
  before: *same2
  change:
    app.py: {replace: def note, with: def show_note}
  expect:
    hazard: null
    level: [low]
    noFactor: breaking_change

- name: 'Flask: the debugger'
  before: *same2
  change:
    app.py:
      replace: |
        "ok"
      with: |
        "ok"

        app.run(debug=True)
  expect: {hazard: guard_weakened}
- name: 'Alembic: a table goes while a model has it'
  before: &alembic_app
    app/models.py: |
      class Note(Base):
          __tablename__ = "notes"
          title: Mapped[str] = mapped_column()
    app/main.py: |
      from fastapi import FastAPI
      import jwt
      app = FastAPI()
      @app.get("/me")
      def me(token: str):
          return jwt.decode(token, KEY, algorithms=["HS256"])
      @app.post("/files")
      def put(name: str):
          if name.rsplit(".")[-1] not in ALLOWED_EXTENSIONS:
              raise HTTPException(400)
          signer.verify(name, signature)
          db.execute(update(Note).where(Note.id == 1).values(title=name))
  change:
    alembic/versions/a1.py: |
      from alembic import op
      def upgrade():
          op.drop_table("notes")
      def downgrade():
          op.create_table("notes")
  expect: {hazard: data_loss, level: [high]}
- name: 'Alembic: an index, and its way back'
  before: *alembic_app
  change:
    alembic/versions/a1.py: |
      from alembic import op
      import sqlalchemy as sa
      revision = "a1"
      def upgrade():
          op.create_index("ix", "notes", ["title"])
          op.add_column("notes", sa.Column("x", sa.Text(), nullable=True))
      def downgrade():
          op.drop_column("notes", "x")
  expect: {level: [low]}
- name: 'Alembic: a table is emptied by SQL'
  before: *alembic_app
  change:
    alembic/versions/a1.py: |
      from alembic import op
      import sqlalchemy as sa
      def upgrade():
          op.execute(sa.text("truncate notes"))
  expect: {hazard: data_loss}
- name: 'PyJWT: the signature is not checked'
  before: *alembic_app
  change: {app/main.py: {replace: 'KEY, algorithms=["HS256"]', with: 'options={"verify_signature": False}'}}
  expect: {hazard: guard_weakened, level: [high]}
- name: 'Python: a call that verifies goes'
  before: *alembic_app
  change: {app/main.py: {replace: "    signer.verify(name, signature)\n", with: ''}}
  expect: {hazard: guard_weakened, level: [high]}
- name: 'SQLAlchemy: an update loses its filter'
  before: *alembic_app
  change: {app/main.py: {replace: '.where(Note.id == 1)', with: ''}}
  expect: {hazard: data_loss}
