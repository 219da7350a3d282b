# Each run makes a table of versions. With these settings the allocator maps it afresh, and does not fill it.
sparse_tables = ['MALLOC_PERTURB_=0', 'MALLOC_MMAP_THRESHOLD_=1048576']
suites += {'session': {'sources': files('logins_test.cpp', 'races_test.cpp'), 'dependencies': [model_dep]}}
# The slow ones are programs of their own, so that they run side by side.
foreach name, more : {'postgres_scripts': files('script.cpp'), 'mysql_scripts': files('script.cpp'), 'simulation': []}
  suites += {name: {'sources': files(name + '_test.cpp') + more, 'dependencies': [model_dep], 'env': sparse_tables}}
endforeach
