- name: 'Django: a decorator goes'
  before: &same1
    manage.py: |
      os.environ.setdefault('DJANGO_SETTINGS_MODULE', 'shop.settings')
    shop/__init__.py: ''
    shop/settings.py: |
      INSTALLED_APPS = ["shop"]
      ALLOWED_HOSTS = ["shop.test"]
      SESSION_COOKIE_SECURE = True
      DEBUG = env.bool("DEBUG", default=False)
      MIDDLEWARE = ["django.middleware.csrf.CsrfViewMiddleware", "django.middleware.gzip.GZipMiddleware"]
      REST_FRAMEWORK = {"DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"]}
    shop/views.py: |
      from shop.models import Order

      @login_required
      def cancel(request, pk):
          order = get_object_or_404(Order, pk=pk, owner=request.user)
          if order.is_locked or not request.user.has_perm("shop.cancel"):
              raise PermissionDenied
          stale = Order.objects.filter(is_draft=True)
          stale.delete()
          return render(request, "shop/done.html")

      class Report(LoginRequiredMixin, View):
          def get(self, request):
              return JsonResponse({"total": 1, "tax": 2})

          def post(self, request):
              return 1

      class OrderSerializer(serializers.ModelSerializer):
          class Meta:
              fields = ["id", "total"]

      class Orders(viewsets.ModelViewSet):
          permission_classes = [IsAdminUser]
          serializer_class = OrderSerializer

          def get_queryset(self):
              return Order.objects.filter(owner=self.request.user)

          @action(detail=True, methods=["post"])
          def pay(self, request, pk):
              return 1
    shop/models.py: |
      class Order(models.Model):
          total = models.IntegerField()
    shop/urls.py: |
      from shop import views
      router = DefaultRouter()
      router.register("orders", views.Orders, basename="order")
      urlpatterns = [
          path("api/", include(router.urls)),
          path("my/", include([path("<int:pk>/cancel", views.cancel, name="cancel")])),
          path("report", staff_member_required(views.Report.as_view())),
      ]
    shop/templatetags/money.py: |
      @register.filter
      def euros(amount):
          return amount
    shop/templates/shop/done.html: |
      {% include 'shop/sum.html' %}
    shop/templates/shop/sum.html: |
      {% load money %}{{ total|euros }}
    tests/test_a.py: |
      def test_it(client):
          client.get('/report')
    tests/test_cancel.py: |
      def test_it(client):
          client.post(reverse('shop:cancel', args=[1]))
    tests/test_z.py: |
      def test_it(client):
          client.post(reverse('order-pay', args=[1]))
  change:
    shop/views.py:
      replace: |
        @login_required
      with: ''
  expect:
    hazard: guard_weakened
    level: [high]

- name: 'Django: a mixin goes'
  before: *same1
  change:
    shop/views.py: {replace: 'LoginRequiredMixin, ', with: ''}
  expect:
    hazard: guard_weakened
    level: [high]

- name: 'Django: a wrapper in the URLs goes'
  before: *same1
  change:
    shop/urls.py: {replace: staff_member_required(views.Report.as_view()), with: views.Report.as_view()}
  expect:
    hazard: guard_weakened
    level: [high]

- name: 'Django: a look-up loses its owner'
  before: *same1
  change:
    shop/views.py: {replace: ', owner=request.user', with: ''}
  expect:
    hazard: guard_weakened
    level: [high]

- name: 'Django: a check needs both of its conditions'
  before: *same1
  change:
    shop/views.py: {replace: order.is_locked or not request.user.has_perm("shop.cancel"), with: order.is_locked}
  expect:
    hazard: guard_weakened
    level: [high]

- name: 'Django: or becomes and'
  before: *same1
  change:
    shop/views.py: {replace: is_locked or, with: is_locked and}
  expect:
    hazard: guard_weakened
    level: [high]

- name: 'Django: a check only logs'
  before: *same1
  change:
    shop/views.py: {replace: raise PermissionDenied, with: logger.warning("denied")}
  expect:
    hazard: guard_weakened
    level: [high]

- name: 'Django: a check is commented out'
  before: *same1
  change:
    shop/views.py:
      replace: |2-
            if order.is_locked or not request.user.has_perm("shop.cancel"):
                raise
      with: |2-
            # if order.is_locked or not request.user.has_perm("shop.cancel"):
            #     raise
  expect:
    hazard: guard_weakened
    level: [high]

- name: 'Django: a check grows stricter'
  before: *same1
  change:
    shop/views.py: {replace: order.is_locked or, with: order.is_locked or order.is_paid or}
  expect: {hazard: null}

- name: 'Django: a check moves to a helper'
  before: *same1
  change:
    shop/views.py:
      replace: |2
            if order.is_locked or not request.user.has_perm("shop.cancel"):
                raise PermissionDenied
      with: |2
            from shop.rules import vet
            vet(request, order)
    shop/rules.py: |
      def vet(request, order):
          if order.is_locked or not request.user.has_perm("shop.cancel"):
              raise PermissionDenied
  expect:
    hazard: null
    level: [low]

- name: 'Django: a view is exempt from CSRF'
  before: *same1
  change:
    shop/views.py:
      replace: |
        @login_required
      with: |
        @csrf_exempt
        @login_required
  expect:
    hazard: guard_weakened
    level: [high]

- name: 'Django: a delete loses the filter of an earlier line'
  before: *same1
  change:
    shop/views.py: {replace: filter(is_draft=True), with: all()}
  expect:
    hazard: data_loss
    level: [high]

- name: 'Django: a filter changes'
  before: *same1
  change:
    shop/views.py: {replace: is_draft=True, with: 'is_draft=True, is_old=True'}
  expect:
    hazard: null
    level: [low]

- name: 'Django: a view loses a verb'
  before: *same1
  change:
    shop/views.py:
      replace: |2

            def post(self, request):
                return 1
      with: ''
  expect: {hazard: endpoint_broken, breakingEndpoint: POST /report, factor: breaking_change}

- name: 'Django: an answer loses a field'
  before: *same1
  change:
    shop/views.py: {replace: ', "tax": 2', with: ''}
  expect: {hazard: endpoint_broken, breakingEndpoint: GET /report, factor: breaking_change}

- name: 'Django: an answer gains a field'
  before: *same1
  change:
    shop/views.py: {replace: '"tax": 2', with: '"tax": 2, "net": 3'}
  expect:
    hazard: null
    level: [low]

- name: 'Django: a parameter of a URL is renamed'
  before: *same1
  change:
    shop/urls.py: {replace: '<int:pk>', with: '<int:id>'}
  expect:
    hazard: null
    level: [low]

- name: 'Django: a parameter of a URL has another type'
  before: *same1
  change:
    shop/urls.py: {replace: '<int:pk>', with: '<uuid:pk>'}
  expect: {hazard: endpoint_broken, breakingEndpoint: 'ANY /my/<int:pk>/cancel', factor: breaking_change}

- name: 'Django: an included template leads to its view'
  before: *same1
  change:
    shop/templates/shop/sum.html: {replace: total, with: net}
  expect:
    hazard: null
    level: [low]
    firstTest: tests/test_cancel.py
    endpoints: ['ANY /my/<int:pk>/cancel']
    noFactor: unknowns_present

- name: 'Django: a filter leads to the views whose templates use it'
  before: *same1
  change:
    shop/templatetags/money.py: {replace: return amount, with: return -amount}
  expect: {firstTest: tests/test_cancel.py}

- name: 'Django: a secure cookie is no longer set'
  before: *same1
  change:
    shop/settings.py:
      replace: |
        SESSION_COOKIE_SECURE = True
      with: ''
  expect: {hazard: guard_weakened}

- name: 'Django: debugging is on by default'
  before: *same1
  change:
    shop/settings.py: {replace: default=False, with: default=True}
  expect: {hazard: guard_weakened}

- name: 'Django: any host'
  before: *same1
  change:
    shop/settings.py: {replace: '"shop.test"', with: '"shop.test", "*"'}
  expect: {hazard: guard_weakened}

- name: 'Django: one more host'
  before: *same1
  change:
    shop/settings.py: {replace: '"shop.test"', with: '"shop.test", "www.shop.test"'}
  expect:
    hazard: null
    level: [low]

- name: 'Django: the CSRF middleware goes'
  before: *same1
  change:
    shop/settings.py: {replace: '"django.middleware.csrf.CsrfViewMiddleware", ', with: ''}
  expect: {hazard: guard_weakened}

- name: 'Django: other middleware goes'
  before: *same1
  change:
    shop/settings.py: {replace: ', "django.middleware.gzip.GZipMiddleware"', with: ''}
  expect:
    hazard: null
    level: [low]

- name: 'Django: settings for development'
  before: *same1
  change:
    shop/settings_dev.py: |
      DEBUG = True
      ALLOWED_HOSTS = ["*"]
  expect:
    hazard: null
    level: [low]

- name: 'Django: a field is removed while the model has it'
  before: *same1
  change:
    shop/migrations/0002.py: |
      class Migration(migrations.Migration):
          operations = [migrations.RemoveField(model_name="order", name="total")]
  expect:
    hazard: data_loss
    level: [high]

- name: 'Django: a field is removed with its model''s'
  before: *same1
  change:
    shop/migrations/0002.py: |
      class Migration(migrations.Migration):
          operations = [migrations.RemoveField(model_name="order", name="total")]
    shop/models.py: {replace: total = models.IntegerField(), with: pass}
  expect:
    hazard: data_loss
    level: [medium]

- name: 'Django: a field is added'
  before: *same1
  change:
    shop/migrations/0002.py: |
      class Migration(migrations.Migration):
          operations = [migrations.AddField(model_name="order", name="tax", field=models.IntegerField(null=True))]
    shop/models.py:
      replace: '    total'
      with: |2-
            tax = models.IntegerField(null=True)
            total
  expect:
    hazard: null
    level: [low]

- name: 'REST framework: any user in place of an admin'
  before: *same1
  change:
    shop/views.py: {replace: IsAdminUser, with: IsAuthenticated}
  expect:
    hazard: guard_weakened
    level: [high]

- name: 'REST framework: the permissions go'
  before: *same1
  change:
    shop/views.py:
      replace: |2
            permission_classes = [IsAdminUser]
      with: ''
  expect:
    hazard: guard_weakened
    level: [high]

- name: 'REST framework: anyone by default'
  before: *same1
  change:
    shop/settings.py: {replace: IsAuthenticated, with: AllowAny}
  expect: {hazard: guard_weakened}

- name: 'REST framework: the rows of every owner'
  before: *same1
  change:
    shop/views.py: {replace: filter(owner=self.request.user), with: all()}
  expect:
    hazard: guard_weakened
    level: [high]

- name: 'REST framework: read only'
  before: *same1
  change:
    shop/views.py: {replace: viewsets.ModelViewSet, with: viewsets.ReadOnlyModelViewSet}
  expect: {hazard: endpoint_broken, breakingEndpoint: DELETE /api/orders/<pk>/, factor: breaking_change}

- name: 'REST framework: a serializer loses a field'
  before: *same1
  change:
    shop/views.py: {replace: ', "total"]', with: ']'}
  expect: {hazard: endpoint_broken, breakingEndpoint: GET /api/orders/, factor: breaking_change}

- name: 'REST framework: an action is tested by its name'
  before: *same1
  change:
    shop/views.py:
      replace: |-
        pk):
                return 1
      with: |-
        pk):
                return 2
  expect:
    hazard: null
    level: [low]
    firstTest: tests/test_z.py
    endpoints: [POST /api/orders/<pk>/pay/]
- name: 'Django: a decorator of the project goes'
  before: &own_guards
    manage.py: ''
    app/__init__.py: ''
    app/urls.py: |
      from django.urls import path
      from . import views
      urlpatterns = [path("a/<int:pk>/", views.edit), path("b/", views.hook), path("c/", views.go)]
    app/access.py: |
      def team_page(view):
          def inner(request, **kw):
              if not request.user.is_authenticated:
                  return HttpResponseForbidden()
              return view(request, **kw)
          return inner

      def project_for(request, pk):
          project = Project.objects.get(pk=pk)
          if project.owner_id != request.user.id:
              raise Http404
          return project
    app/views.py: |
      import hmac
      from .access import project_for, team_page
      HOSTS = {"a.example"}

      @team_page
      def edit(request, pk):
          project = project_for(request, pk)
          return render(request, "x.html", {"p": project})

      def hook(request):
          want = hmac.new(KEY, request.body, "sha256").hexdigest()
          if want != request.headers["X-Signature"]:
              return HttpResponse(status=400)
          return HttpResponse()

      def go(request):
          host = request.GET["host"]
          if host not in HOSTS:
              raise ValueError(host)
          return redirect(host)
  change: {app/views.py: {replace: "@team_page\n", with: ''}}
  expect: {hazard: guard_weakened, level: [high]}
- name: 'Django: a helper that checks the owner is no longer used'
  before: *own_guards
  change: {app/views.py: {replace: "project = project_for(request, pk)", with: 'project = Project.objects.get(pk=pk)'}}
  expect: {hazard: guard_weakened, level: [high]}
- name: 'Django: a signature is no longer compared'
  before: *own_guards
  change: {app/views.py: {replace: "    if want != request.headers[\"X-Signature\"]:\n        return HttpResponse(status=400)\n", with: ''}}
  expect: {hazard: guard_weakened, level: [high]}
- name: 'Django: a list of hosts is no longer consulted'
  before: *own_guards
  change: {app/views.py: {replace: "    if host not in HOSTS:\n        raise ValueError(host)\n", with: ''}}
  expect: {hazard: guard_weakened, level: [high]}
- name: 'Django: a check runs only behind a flag'
  before: &shop
    manage.py: ''
    shop/__init__.py: ''
    shop/urls.py: |
      from django.urls import path, re_path
      from . import views
      urlpatterns = [
          path("orders/<int:pk>/", views.order, name="order"),
          re_path(r"^hooks/(?P<kind>\w+)/$", views.hook),
          path("go/", views.go),
      ]
    shop/models.py: |
      from django.db import models
      class Order(models.Model):
          note = models.TextField()
          total = models.DecimalField(max_digits=8, decimal_places=2)
    shop/views.py: |
      import hmac
      from django.conf import settings
      from django.core.exceptions import PermissionDenied
      from .models import Order
      def order(request, pk):
          row = Order.objects.get(pk=pk)
          check_permission(request.user, row)
          if row.owner != request.user:
              raise PermissionDenied
          Order.objects.filter(pk=pk).update(note="seen")
          return render(request, "order.html", {"title": "Your order", "note": row.note})
      def hook(request, kind):
          expected = hmac.new(KEY, request.body, "sha256").hexdigest()
          if not hmac.compare_digest(expected, request.headers["X-Sig"]):
              return HttpResponse(status=400)
          return HttpResponse("ok")
      def go(request):
          url = request.GET["next"]
          if urlparse(url).netloc not in settings.REDIRECT_HOSTS:
              url = "/"
          return redirect(url)
  change: {shop/views.py: {replace: "    check_permission(", with: "    if settings.STRICT:\n        check_permission("}}
  expect: {hazard: guard_weakened}
- name: 'Django: a refusal runs only behind a flag'
  before: *shop
  change: {shop/views.py: {replace: "    if row.owner != request.user:\n        raise", with: "    if not settings.DEMO:\n      if row.owner != request.user:\n        raise"}}
  expect: {hazard: guard_weakened}
- name: 'Django: the refusal of a check is swallowed'
  before: *shop
  change: {shop/views.py: {replace: "    check_permission(request.user, row)\n", with: "    try:\n        check_permission(request.user, row)\n    except PermissionDenied:\n        pass\n"}}
  expect: {hazard: guard_weakened}
- name: 'Django: a check is turned round'
  before: *shop
  change: {shop/views.py: {replace: "row.owner != request.user", with: "row.owner == request.user"}}
  expect: {level: [medium, high]}
- name: 'Django: a signature is checked only if it is sent'
  before: *shop
  change: {shop/views.py: {replace: "if not hmac.c", with: "if \"X-Sig\" in request.headers and not hmac.c"}}
  expect: {hazard: guard_weakened}
- name: 'Django: a redirect goes to any host'
  before: *shop
  change: {shop/views.py: {replace: "    if urlparse(url).netloc not in settings.REDIRECT_HOSTS:\n        url = \"/\"\n", with: ""}}
  expect: {hazard: guard_weakened}
- name: 'Django: an update loses its filter'
  before: *shop
  change: {shop/views.py: {replace: ".filter(pk=pk).update", with: ".update"}}
  expect: {hazard: data_loss}
- name: 'Django: a title is reworded beside guards'
  before: *shop
  change: {shop/views.py: {replace: "Your order", with: "Order"}}
  expect: {level: [low], noFactor: security_critical_path}
- name: 'Django: a model is deleted by a migration'
  before: *shop
  change: {shop/migrations/0002_x.py: "from django.db import migrations\nclass Migration(migrations.Migration):\n    operations = [migrations.DeleteModel(name='Order')]\n"}
  expect: {hazard: data_loss, level: [high]}
- name: 'Django: RunSQL drops a table'
  before: *shop
  change: {shop/migrations/0002_x.py: "from django.db import migrations\nclass Migration(migrations.Migration):\n    operations = [migrations.RunSQL('DROP TABLE audit', reverse_sql=migrations.RunSQL.noop)]\n"}
  expect: {hazard: data_loss}
- name: 'Django: RunSQL drops a table only on the way back'
  before: *shop
  change: {shop/migrations/0002_x.py: "from django.db import migrations\nclass Migration(migrations.Migration):\n    operations = [migrations.RunSQL('CREATE TABLE audit (id int)', 'DROP TABLE audit')]\n"}
  expect: {hazard: null, level: [low]}
- name: 'Django: RunPython deletes every row'
  before: *shop
  change: {shop/migrations/0002_x.py: "from django.db import migrations\ndef wipe(apps, editor):\n    apps.get_model('shop', 'Order').objects.all().delete()\nclass Migration(migrations.Migration):\n    operations = [migrations.RunPython(wipe)]\n"}
  expect: {hazard: data_loss}
- name: 'Django: an index is added'
  before: *shop
  change: {shop/migrations/0002_x.py: "from django.db import migrations, models\nclass Migration(migrations.Migration):\n    operations = [migrations.AddIndex(model_name='order', index=models.Index(fields=['note'], name='i'))]\n"}
  expect: {level: [low]}
- name: 'Django: a URL of a pattern is renamed'
  before: *shop
  change: {shop/urls.py: {replace: "^hooks/", with: "^webhooks/"}}
  expect: {hazard: endpoint_broken}
- name: 'Django: the refusal of a check becomes an answer'
  before: *shop
  change: {shop/views.py: {replace: "    check_permission(request.user, row)\n", with: "    try:\n        check_permission(request.user, row)\n    except PermissionDenied:\n        return HttpResponse(status=403)\n"}}
  expect: {hazard: null}
