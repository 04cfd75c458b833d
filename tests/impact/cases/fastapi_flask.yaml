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
- name: 'Flask: a blueprint gets another prefix'
  before: &blueprint
    app/__init__.py: |
      from flask import Flask
      from flask_wtf import CSRFProtect
      from .posts import bp
      def create_app():
          app = Flask(__name__)
          app.config.update(SESSION_COOKIE_SECURE=True, SESSION_COOKIE_SAMESITE="Lax")
          CSRFProtect(app)
          app.register_blueprint(bp, url_prefix="/posts")
          return app
    app/posts.py: |
      from flask import Blueprint, abort, g
      bp = Blueprint("posts", __name__)
      def get_post(id, check_author=True):
          post = Post.query.get_or_404(id)
          if check_author and post.author_id != g.user.id:
              abort(403)
          return post
      @bp.post("/<int:id>/delete")
      @jwt_required()
      def delete(id):
          get_post(id)
          Post.query.filter_by(id=id).delete()
          return "Gone"
    tests/test_posts.py: "def test_delete(client):\n    client.post('/posts/1/delete')\n"
    tests/conftest.py: "import pytest\nfrom app import create_app\n@pytest.fixture\ndef client():\n    return create_app().test_client()\n"
    tests/test_a.py: "def test_a(client):\n    client.get('/')\n"
  change: {app/__init__.py: {replace: '"/posts"', with: '"/articles"'}}
  expect: {hazard: endpoint_broken, firstTest: tests/test_posts.py}
- name: 'Flask: CSRF protection goes'
  before: *blueprint
  change: {app/__init__.py: {replace: "    CSRFProtect(app)\n", with: ''}}
  expect: {hazard: guard_weakened}
- name: 'Flask: a check is turned off by its flag'
  before: *blueprint
  change: {app/posts.py: {replace: "    get_post(id)\n", with: "    get_post(id, check_author=False)\n"}}
  expect: {hazard: guard_weakened}
- name: 'Flask: a token becomes optional'
  before: *blueprint
  change: {app/posts.py: {replace: "jwt_required()", with: "jwt_required(optional=True)"}}
  expect: {hazard: guard_weakened}
- name: 'Flask: the call of a helper that checks goes'
  before: *blueprint
  change: {app/posts.py: {replace: "    get_post(id)\n", with: ""}}
  expect: {hazard: guard_weakened}
- name: 'Flask: a delete keeps an empty filter'
  before: *blueprint
  change: {app/posts.py: {replace: "filter_by(id=id)", with: "filter_by()"}}
  expect: {hazard: data_loss}
- name: 'Flask: a new check behind a flag'
  before: *blueprint
  change: {app/posts.py: {replace: "    get_post(id)\n", with: "    get_post(id)\n    if STRICT:\n        check_permission(id)\n"}}
  expect: {hazard: null}
- name: 'FastAPI: a guard of the router goes'
  before: &api
    pyproject.toml: "[project]\nname='svc'\n"
    app/__init__.py: ''
    app/deps.py: |
      from typing import Annotated
      from fastapi import Depends, Header, HTTPException
      def api_key(x_key: str = Header()):
          if x_key != settings.KEY:
              raise HTTPException(status_code=status.HTTP_401_UNAUTHORIZED)
      def who(token: str = Header()):
          user = find(token)
          if user is None:
              raise HTTPException(401)
          return user
      Me = Annotated[User, Depends(who)]
    app/items.py: |
      from fastapi import APIRouter, Depends
      from .deps import api_key, Me
      router = APIRouter(prefix="/items", dependencies=[Depends(api_key)])
      @router.get("/{id}", status_code=200)
      async def show(id: int, me: Me):
          """One item."""
          item = await db.get(Item, id)
          if item.tenant_id != me.tenant_id:
              raise HTTPException(404, "No such item")
          return item
      @router.delete("/{id}")
      async def remove(id: int, me: Me):
          await db.execute(text("DELETE FROM items WHERE id = :id"), {"id": id})
          await redis.delete(f"item:{id}")
      @router.post("/")
      async def make(name: str):
          db.add(Item(name=name))
          await db.commit()
          return {"message": "Item created"}
    app/main.py: |
      from fastapi import FastAPI
      from . import items
      app = FastAPI(title="Items")
      app.add_middleware(TrustedHostMiddleware, allowed_hosts=["a.example"])
      app.include_router(items.router, prefix="/v1")
  change: {app/items.py: {replace: ', dependencies=[Depends(api_key)]', with: ''}}
  expect: {hazard: guard_weakened, level: [high]}
- name: 'FastAPI: an annotated dependency goes'
  before: *api
  change: {app/items.py: {replace: 'remove(id: int, me: Me)', with: 'remove(id: int)'}}
  expect: {level: [high]}
- name: 'FastAPI: a dependency returns at once'
  before: *api
  change: {app/deps.py: {replace: "    if x_key", with: "    return\n    if x_key"}}
  expect: {hazard: guard_weakened}
- name: 'FastAPI: a dependency lets a debug build through'
  before: *api
  change: {app/deps.py: {replace: "    if x_key", with: "    if settings.DEBUG:\n        return\n    if x_key"}}
  expect: {hazard: guard_weakened}
- name: 'FastAPI: the check of a tenant goes'
  before: *api
  change: {app/items.py: {replace: "    if item.tenant_id != me.tenant_id:\n        raise HTTPException(404, \"No such item\")\n", with: ''}}
  expect: {hazard: guard_weakened}
- name: 'FastAPI: the words of a refusal'
  before: *api
  change: {app/items.py: {replace: "No such item", with: 'Item not found'}}
  expect: {level: [low], noFactor: security_critical_path}
- name: 'FastAPI: the words beside a write'
  before: *api
  change: {app/items.py: {replace: "Item created", with: 'Created the item'}}
  expect: {level: [low], noFactor: data_write}
- name: 'SQLAlchemy: a delete in text loses its filter'
  before: *api
  change: {app/items.py: {replace: ' WHERE id = :id"), {"id": id}', with: '")'}}
  expect: {hazard: data_loss}
- name: 'SQLAlchemy: a filter that every row passes'
  before: *api
  change: {app/items.py: {replace: 'WHERE id = :id', with: 'WHERE id = :id OR 1=1'}}
  expect: {hazard: data_loss}
- name: 'Redis: one key becomes all'
  before: *api
  change: {app/items.py: {replace: 'delete(f"item:{id}")', with: 'flushdb()'}}
  expect: {hazard: data_loss}
- name: 'FastAPI: the trusted hosts go'
  before: *api
  change: {app/main.py: {replace: "app.add_middleware(TrustedHostMiddleware, allowed_hosts=[\"a.example\"])\n", with: ''}}
  expect: {hazard: guard_weakened}
- name: 'FastAPI: a title'
  before: *api
  change: {app/main.py: {replace: '"Items"', with: '"Item service"'}}
  expect: {level: [low]}
- name: 'Alembic: a batch drops a column'
  before: *api
  change: {migrations/versions/b.py: "from alembic import op\ndef upgrade():\n    with op.batch_alter_table('items') as batch:\n        batch.drop_column('name')\n"}
  expect: {hazard: data_loss}
