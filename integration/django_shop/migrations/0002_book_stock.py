from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("django_shop", "0001_initial")]
    operations = [migrations.AddField("Book", "stock", models.IntegerField(default=5))]
